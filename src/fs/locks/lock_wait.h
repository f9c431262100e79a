/* Lock requests that wait. The host cannot say when a lock comes free without blocking a thread for
 * each, so one thread tries them all again, and at once after a release through the mount. */
#pragma once

#include "locks/host_locks.h"

int lock_wait_create(struct fs *fs);
int lock_wait_start(struct fs *fs);
/* Fails the requests that still wait. */
void lock_wait_stop(struct fs *fs);
void lock_wait_destroy(struct fs *fs);

/* Takes or releases LOCK, and answers REQUEST: now, or with WAIT once it is had or interrupted. */
void lock_wait_serve(struct fs *fs, fuse_req_t request, const struct lock_request *lock, bool wait);

/* A lock may have come free. */
void lock_wait_wake(struct fs *fs);
