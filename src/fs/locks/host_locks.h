/* File locks, taken on the host file so that the host and the mount exclude each other. */
#pragma once

#include "files/handles.h"

struct lock_request {
    const struct handle *handle;
    int flock_operation; /* LOCK_SH, LOCK_EX or LOCK_UN; 0 for a POSIX lock, which the rest is */
    uint64_t owner;
    struct flock range;
};

/* Takes or releases the lock without waiting. EAGAIN if someone else holds it. */
int lock_try(const struct lock_request *lock);

/* Replaces LOCK's range by a lock that conflicts with it, or sets its type to F_UNLCK. */
int lock_test(struct lock_request *lock);

/* Both return whether a lock may have come free. */
bool locks_drop_owner(const struct handle *handle, uint64_t owner);

/* OPENS is locked. */
bool locks_drop_handle(struct node_handles *opens, const struct handle *handle);
