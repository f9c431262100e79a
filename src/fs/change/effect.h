/* What a change that is about to be made would destroy, for the journal and the limits. */
#pragma once

#include "change/change.h"

#define KEEPS_CONTENT UINT64_MAX

/* The first offset of the change's node that may lose its byte, or KEEPS_CONTENT. */
uint64_t change_overwrites_from(const struct change *change);

/* How many bytes from there on, or 0 for all. */
uint64_t change_overwrites_count(const struct change *change);

/* Whether the change opens a file that the kernel may then write by itself. */
bool change_passes_writes(const struct change *change);

/* The name that the change takes from whatever file has it, or NULL. */
const struct change_name *change_lost_name(const struct change *change);

/* Whether the file at NAME is open through the mount. */
bool change_name_is_open(struct fs *fs, const struct change_name *name);

/* What a denial of the change names. */
struct place change_place(const struct change *change);
