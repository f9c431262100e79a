/* Makes a lock carry the data with it, as on NFS: what was stored under it reaches the host before
 * it is given up, and what the kernel has cached is dropped before it is granted.
 *
 * Both wait for requests in flight. Hold no mutex, and on a request's thread a wait permit. */
#pragma once

#include "locks/host_locks.h"

/* Writes back what a shared mapping may have stored under the locks that LOCK gives up. */
void lock_write_back(const struct lock_request *lock);

/* Brings the kernel's cache up to date for LOCK, which the host has just granted. */
void lock_revalidate(const struct lock_request *lock);
