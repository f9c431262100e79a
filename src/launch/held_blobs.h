/* Puts git's version of each hidden file that it tracks among the held files. */
#pragma once

#include "wsfs/held_store.h"
#include "wsfs/workspace_state.h"

/* A blob that cannot be had leaves its file absent, and adds to the workspace's warnings. */
int held_blobs_serve(struct workspace *workspace, const struct held_store *held,
                     struct error *error);
