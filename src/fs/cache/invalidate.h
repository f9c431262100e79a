/* What the kernel and the table must forget when the host has changed. For the invalidator's
 * thread. */
#pragma once

#include "notify/host_changes.h"

void invalidate_change(struct fs *fs, const struct host_change *change);

/* For when it is not known what has changed. Returns 0 or -errno. */
int invalidate_everything(struct fs *fs);

/* The same but for the pages of files, which no rule changes. */
int invalidate_all_but_content(struct fs *fs);
