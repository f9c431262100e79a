/* The confined process that carries out the worker's orders, as its supervisor sees it. */
#pragma once

#include <sys/types.h>

#include "wsfs/attach.h"

struct herald {
    pid_t pid;        /* or 0 */
    int channel;      /* the worker's end of the line to it, until the worker has that */
    int door;         /* it asks here for the mount, which it holds only while it has orders */
    bool is_shut_out; /* the last time it asked, the mount could not be opened */
    bool has_rested;  /* it has let go of the mount after its first order */
};

#define HERALD_NONE ((struct herald){.channel = -1, .door = -1})

/* Forks the herald, so the caller must have one thread. Call herald_stop() whatever it returns. */
int herald_start(struct herald *herald, const struct attachment *mount);

/* Call it when the door is readable. */
void herald_admit(struct herald *herald, const struct attachment *mount);

/* Call it only after the worker has ended. Until the herald is reaped, no other process can get the
 * id by which the worker knows it. */
void herald_stop(struct herald *herald);
