/* From a node to a descriptor of its file. */
#pragma once

#include "fs.h"

/* Opens NODE for a request: by its names, else from a descriptor that is open for the file, else
 * after a search for a directory that the host has moved. Returns a descriptor and fills STAT,
 * which may be NULL. ENOENT means that such a directory is gone. */
int node_open(struct request *request, struct node *node, int flags, struct jail_stat *stat);

/* Opens the directory NODE in order to name something in it. */
int node_open_dir(struct request *request, struct node *node);

/* The same to read or change the file, which ends the caller's retry. */
int node_open_to_use(struct request *request, struct node *node, int flags, struct jail_stat *stat);
