/* Keeps one pass over a large file from filling memory with a second copy of it.
 *
 * The host has the file cached already. Dropping the pages that a sequential reader has left behind
 * also lets the kernel reuse them, which is faster than taking new ones. The start of the file
 * stays, so a second pass does not read every byte, is not taken for sequential, and is cached. */
#pragma once

#include "files/handles.h"

struct drop_behind {
    struct fs *fs;
    struct node *node; /* referenced; NULL if nothing is to be dropped */
    off_t offset;
};

/* Counts a read, before its reply: HANDLE may be closed after that. */
struct drop_behind drop_behind_plan(struct handle *handle, off_t offset, size_t size);

/* Call it after the reply, with no lock held. */
void drop_behind_apply(const struct drop_behind *plan);
