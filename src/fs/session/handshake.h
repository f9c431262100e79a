/* Agrees with the kernel on what the connection does. */
#pragma once

#include "fs.h"

/* Creates the session, and serves the kernel's first request. The cache mode is settled after it.
 */
int handshake(struct fs *fs, bool debug);

/* The kernel's first request. A successor's handshake shows it to libfuse again. */
void handshake_hand_over(struct handover *handover, struct fs *fs);
