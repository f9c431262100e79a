/* Agrees with the kernel on what the connection does. */
#pragma once

#include "fs.h"

/* Creates the session, and serves the kernel's first request. The cache mode is settled after it.
 */
int handshake(struct fs *fs, bool debug);
