#include "lock_order.h"

#include <stdio.h>

static _Thread_local unsigned held; /* a bit for each rank */

struct ordered_mutex *ordered_mutex_lock(struct ordered_mutex *lock)
{
    if (WSFS_DEBUG) {
        if (held >> lock->rank) {
            (void)fprintf(stderr, "wsfs: lock %u is taken out of order, with %#x held\n",
                          lock->rank, held);
            abort();
        }
        held |= 1U << lock->rank;
    }
    pthread_mutex_lock(&lock->mutex);
    return lock;
}

void ordered_mutex_unlock(struct ordered_mutex *lock)
{
    if (WSFS_DEBUG)
        held &= ~(1U << lock->rank);
    pthread_mutex_unlock(&lock->mutex);
}
