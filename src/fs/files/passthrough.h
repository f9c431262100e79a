/* The kernel's passthrough: reads and writes go straight to the host file. */
#pragma once

#include "files/handles.h"

/* Sets whether it is used, and reports why not. Call it once the kernel has agreed to it. */
void passthrough_probe(struct fs *fs);

/* Offers FD as the file behind all of OPENS, which has no handle yet. May leave it without one. */
void passthrough_begin(struct node_handles *opens, int fd);
void passthrough_end(struct node_handles *opens);
