/* Serves a file that is bound into a container on its own, after an editor has replaced it.
 *
 * The bind keeps leading to the old node, and no walk looks its name up again. The old file is gone
 * unless it is open, so the node comes to stand for the file that has its name now. */
#pragma once

#include "fs.h"

/* For a regular file that neither a name nor a handle leads to. Returns 0 if NODE has a name again,
 * or else -ESTALE. */
int follow_lost_name(const struct request *request, struct node *node);
