/* The public files of /etc that some systems keep elsewhere, behind symlinks that would dangle in a
 * bubblewrap sandbox: the certificates of authorities, the resolver's settings and the like. */
#pragma once

#include "state.h"

/* Fills VIEW with what those links lead to. Returns 0 or -errno. */
int system_links_find(const struct launch *launch, struct host_view *view);
