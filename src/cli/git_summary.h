/* Sums up what a run did in git's directories: the refs that moved, and counts of the rest. */
#pragma once

#include <jansson.h>

#include "wsfs/run_content.h"

/* Returns an array with one object for each git directory that has a change among PATHS, or NULL
 * without memory. All its text is escaped.
 *
 *   path                             of the directory
 *   refs                             name, before and after of each; those two may be null
 *   index                            whether the entries of the index have changed
 *   objects_added, objects_removed   loose objects and packs
 *   logs_and_state                   how many such files have changed
 */
json_t *git_summary(const struct run_contents *contents, const struct change_list *changes,
                    char *const *paths);

/* Whether the summary stands for CHANGE. It does not for a hook or the configuration. */
bool git_summary_covers(const struct path_change *change);
