/* Finds a directory again that the host has moved, for a caller whose working directory it is. */
#pragma once

#include "fs.h"

/* Returns 0 once the table has DIR's place, -ENOENT, or the shortage that cut the search short. A
 * directory that is not found is not searched for again until a lookup has met it. */
int find_moved_dir(struct fs *fs, struct node *dir);
