/* From a node to a descriptor of its file. */
#pragma once

#include "fs.h"

/* Opens NODE from the root by the names in the table, and checks its identity. Returns a descriptor
 * and fills STAT, which may be NULL; or -ESTALE where no name leads to it. */
int node_open_known(struct fs *fs, const struct node *node, int flags, struct jail_stat *stat);

/* The same for a request, which goes on to a descriptor that is held or open for the file, or to a
 * search for a directory that the host has moved. ENOENT means that such a directory is gone. */
int node_open(struct request *request, struct node *node, int flags, struct jail_stat *stat);

/* For a request that may have come by a path or by a descriptor. Whether it must be the path. */
bool node_has_no_descriptor(struct fs *fs, const struct node *node);

/* Call between opening NODE and using it. If the host has taken a name from the file and left it
 * another, the caller may have come by the lost one, and is sent round once: -ESTALE. */
int node_confirm_name(const struct request *request, struct node *node);

/* Opens the directory NODE in order to name something in it. */
int node_open_dir(struct request *request, struct node *node);
