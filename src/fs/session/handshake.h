/* Agrees with the kernel on what the connection does. */
#pragma once

#include "fs.h"

#define MAX_WRITE_BYTES (1024 * 1024)
/* The kernel wants room for its largest request at every read. */
#define REQUEST_BYTES (MAX_WRITE_BYTES + 4096)

/* Creates the session, and serves the kernel's first request. The cache mode is settled after it.
 */
int handshake(struct fs *fs, bool debug);
