/* Has the injector raise an event for each change on the host, one at a time. */
#pragma once

#include "notify/host_changes.h"

/* Does nothing, and leaves the reason in the report, unless there is a watcher and an injector. */
int event_queue_create(struct fs *fs, int channel, pid_t injector);
int event_queue_start(struct fs *fs);
void event_queue_stop(struct fs *fs);
void event_queue_destroy(struct fs *fs);

/* Queues CHANGE, which the kernel's caches already reflect. */
void event_queue_add(struct fs *fs, const struct host_change *change);

/* Changes have been lost since SINCE, by the wall clock. They are then found by their times. */
void event_queue_catch_up(struct fs *fs, struct timespec since);

/* Finishes the change that is under way, keeps the rest, and waits until the injector has ended.
 * The next worker would not know its requests, and would carry them out. */
void event_queue_pause(struct fs *fs);

/* Saves the changes that have had no event, as invalidation_queue_save() does. */
void event_queue_save(struct handover *handover, struct fs *fs);
