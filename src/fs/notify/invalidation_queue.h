/* What the invalidator's thread has yet to tell the kernel. Adding never waits, so a request
 * may add under any lock. */
#pragma once

#include "notify/host_changes.h"

struct invalidation_queue {
    struct ordered_mutex lock; /* for the next four */
    struct host_changes pending;
    uint64_t taken;
    uint64_t applied;
    pthread_cond_t progress;
    _Atomic uint64_t overflows;
    _Atomic uint64_t overflows_handled;
    _Atomic bool wants_sweep;
    int wake; /* an eventfd */
};

int invalidation_queue_create(struct fs *fs);
void invalidation_queue_destroy(struct fs *fs);

void invalidation_queue_add(struct fs *fs, const struct host_change *change);
void invalidation_queue_pages(struct fs *fs, struct node *node);

/* Takes the oldest change, or returns NULL. Say when it has been applied. */
struct host_change *invalidation_queue_take(struct fs *fs);
void invalidation_queue_applied(struct fs *fs);

/* Waits until what is queued now has been applied, but for no more than a second. That may itself
 * wait for requests in flight. */
void invalidation_queue_await(struct fs *fs);

/* Changes have been lost, so that anything cached may be stale. */
void invalidation_queue_overflow(struct fs *fs);
bool invalidation_queue_has_overflowed(const struct fs *fs);

/* Has the open files checked: one may be open that the watcher does not cover. */
void invalidation_queue_sweep(struct fs *fs);

void invalidation_queue_wake(struct fs *fs);

/* Saves whether the queue has overflowed, and its changes. */
void invalidation_queue_save(struct handover *handover, struct fs *fs);
/* Adds what was saved in that form. */
void invalidation_queue_load(struct handover *handover, struct fs *fs);
