/* The threads that read requests from the kernel and serve them.
 *
 * Waking a sleeping thread costs more than most requests. So one thread serves them in turn, and
 * polls for a moment after each. Others join while a request is slow, or while requests pile up. */
#pragma once

#include "fs.h"

struct loop;

int loop_create(struct fs *fs, struct loop **out);

/* Serves until the connection ends, which returns 0, or one of two descriptors becomes readable,
 * which returns 1 or 2. Requests are served on after that, until loop_destroy(). */
int loop_run(struct loop *loop, int first, int second);

/* Calls FINISH, and goes on adding threads as needed until it returns. */
void loop_run_while(struct loop *loop, void (*finish)(struct fs *));

/* Finishes the requests that were read, and leaves the others to the kernel. */
void loop_drain(struct loop *loop);

void loop_destroy(struct loop *loop);
