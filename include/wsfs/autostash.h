/* A MERGE_AUTOSTASH ref has the host's next "git commit" write files of its choice. The git preset
 * protects the loose ref, but "git gc" has to rewrite packed-refs. */
#pragma once

#include "wsfs/workspace_state.h"

/* Adds a warning for each of the workspace's git directories whose packed-refs list that ref.
 * Returns 0 or -ENOMEM. */
int autostash_find_packed(const struct workspace *workspace, struct strlist *warnings);

/* The same for one git DIRECTORY, given from the workspace root. */
int autostash_check_packed(const struct workspace *workspace, const char *directory,
                           struct strlist *warnings);
