/* The thread that brings the kernel's caches up to date, and does what is due on a timer. It sleeps
 * while there is nothing to do. */
#pragma once

#include "notify/host_changes.h"

/* Called on that thread, once the kernel's caches reflect the host. */
struct host_change_listener {
    void (*changed)(struct fs *fs, const struct host_change *change);
    /* Changes have been lost since SINCE, by the wall clock. */
    void (*missed)(struct fs *fs, struct timespec since);
};

int invalidator_create(struct fs *fs);
int invalidator_start(struct fs *fs, struct host_change_listener listener);
/* Call it while requests are still served: the thread may be waiting for one. */
void invalidator_stop(struct fs *fs);
void invalidator_destroy(struct fs *fs);
