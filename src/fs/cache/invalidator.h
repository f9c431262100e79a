/* The thread that brings the kernel's caches up to date, and does what is due on a timer. It sleeps
 * while there is nothing to do. */
#pragma once

#include "notify/host_changes.h"

int invalidator_create(struct fs *fs);
int invalidator_start(struct fs *fs);
/* Call it while requests are still served: the invalidator may be waiting for one. */
void invalidator_stop(struct fs *fs);
void invalidator_destroy(struct fs *fs);

/* None of these waits, so a request may call them under any lock. */

void invalidation_queue_add(struct fs *fs, const struct host_change *change);
void invalidation_queue_pages(struct fs *fs, struct node *node);

/* Changes have been lost, so that everything cached is in doubt. */
void invalidation_queue_overflow(struct fs *fs);
bool invalidation_queue_has_overflowed(const struct fs *fs);

/* A file may be open that the watcher does not cover. */
void invalidation_queue_sweep(struct fs *fs);

void invalidation_queue_wake(struct fs *fs);
