/* The root directory of a bubblewrap sandbox: the host's system directories, and the mounts. */
#pragma once

#include "state.h"

/* Whether PATH lies in a system directory. */
bool bwrap_root_has(const char *path);

/* The same, but not if it is left out for lying in the source or under an extra mount. */
bool bwrap_root_shows(const struct launch *launch, const char *path);

/* As in struct image_reader. */
int bwrap_root_kind(struct launch *launch, const char *path, struct error *error);

/* Adds the options that build it. Returns 0 or -ENOMEM. */
int bwrap_root_add_options(const struct launch *launch, struct strlist *argv);
