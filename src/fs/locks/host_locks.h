/* File locks, taken on the host file so that the host and the mount exclude each other. */
#pragma once

#include "files/handles.h"

struct lock_request {
    struct request request;
    struct handle *handle;
    int flock_operation; /* LOCK_SH, LOCK_EX or LOCK_UN; 0 for a POSIX lock, which the rest is */
    uint64_t owner;
    struct flock range;
    bool may_wait;
    const struct fuse_in_header *header; /* as it was read; valid only in the thread that read it */
    /* Unless NULL, the request is to close the handle, which this does with all its locks. */
    void (*close)(struct handle *handle);
};

bool lock_is_unlock(const struct lock_request *lock);

/* False if the lock is known to belong to a program that changes the file only by write(). */
bool lock_may_cover_mapping(const struct lock_request *lock);

/* Whether LOCK ends or weakens one under which a shared mapping in the mount may have stored. */
bool lock_gives_up_stores(const struct lock_request *lock);

/* Takes or releases the lock without waiting. EAGAIN if someone else holds it, and EBUSY if it is
 * refused as mapping_claim.h describes. */
int lock_try(const struct lock_request *lock);

/* Replaces LOCK's range by a lock that conflicts with it, or sets its type to F_UNLCK. */
int lock_test(struct lock_request *lock);

/* Both return whether a lock may have come free. */
bool locks_drop_owner(const struct handle *handle, uint64_t owner);

/* OPENS is locked. */
bool locks_drop_handle(struct node_handles *opens, const struct handle *handle);

/* OPENS is locked, and has its handles. */
void locks_hand_over(struct handover *handover, struct node_handles *opens);
