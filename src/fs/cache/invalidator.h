/* The thread that brings the kernel's caches up to date, and does what is due on a timer. It sleeps
 * while there is nothing to do. */
#pragma once

#include "notify/host_changes.h"

int keeper_create(struct fs *fs);
int keeper_start(struct fs *fs);
/* Call it while requests are still served: the keeper may be waiting for one. */
void keeper_stop(struct fs *fs);
void keeper_destroy(struct fs *fs);

/* None of these waits, so a request may call them under any lock. */

void keeper_add(struct fs *fs, const struct change *change);
void keeper_drop_pages(struct fs *fs, struct node *node);

/* Changes have been lost, so that everything cached is in doubt. */
void keeper_overflow(struct fs *fs);
bool keeper_has_overflowed(const struct fs *fs);

/* A file may be open that the watcher does not cover. */
void keeper_sweep_soon(struct fs *fs);

void keeper_wake(struct fs *fs);
