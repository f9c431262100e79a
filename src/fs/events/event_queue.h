/* Has the herald raise an event for each change on the host, one at a time. */
#pragma once

#include "notify/host_changes.h"

/* Does nothing, and leaves the reason in the report, unless there is a watcher and a herald. */
int replay_create(struct fs *fs, int channel, pid_t herald);
int replay_start(struct fs *fs);
void replay_stop(struct fs *fs);
void replay_destroy(struct fs *fs);

/* Queues CHANGE, which the kernel's caches already reflect. */
void replay_add(struct fs *fs, const struct change *change);

/* Changes have been lost since SINCE, by the wall clock. They are then found by their times. */
void replay_catch_up(struct fs *fs, struct timespec since);
