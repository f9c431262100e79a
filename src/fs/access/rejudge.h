/* Puts the nodes that a reload has handed over under this worker's rules. */
#pragma once

#include "fs.h"

/* Gives each of the COUNT nodes in ALL its rule state. EBADMSG if a directory lies below itself. */
int rejudge_nodes(struct fs *fs, struct node *const *all, size_t count);
