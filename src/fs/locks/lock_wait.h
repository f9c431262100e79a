/* Lock requests that wait. The host cannot say when a lock comes free without blocking a thread for
 * each, so one thread tries them all again, and at once after a release through the mount. It also
 * takes over the requests whose own thread may not wait for the kernel. */
#pragma once

#include "locks/host_locks.h"

int lock_wait_create(struct fs *fs);
int lock_wait_start(struct fs *fs);
/* Fails the requests that wait, now and later. Others must still be served meanwhile. */
void lock_wait_stop(struct fs *fs);
void lock_wait_destroy(struct fs *fs);

/* Tries no request any more, and answers none. Others must still be served meanwhile. */
void lock_wait_pause(struct fs *fs);
/* Then saves a count, and each request that has no answer as a struct raw_request. */
void lock_wait_save(struct handover *handover, struct fs *fs);

/* Takes or releases LOCK, and answers REQUEST. If it MAY_WAIT, once it is had or interrupted. */
void lock_wait_serve(fuse_req_t request, const struct lock_request *lock, bool may_wait);

/* A lock may have come free. */
void lock_wait_wake(struct fs *fs);
