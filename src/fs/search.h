/* Finds a directory again that the host has moved, for a caller whose working directory it is. */
#pragma once

#include "fs.h"

/* Returns whether the table now has DIR's place. A directory that is not found is not searched for
 * again until a lookup has met it. */
bool search_for(struct fs *fs, struct node *dir);
