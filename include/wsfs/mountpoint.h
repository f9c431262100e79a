/* Admits a mountpoint, and takes mounts off one. */
#pragma once

#include <stdbool.h>

#include "wsfs/error.h"
#include "wsfs/workspace.h"

struct mountpoint {
    int fd;      /* O_PATH; or the FUSE descriptor, if HANDED */
    char *path;  /* resolved; NULL if HANDED */
    bool handed; /* named as /dev/fd/N: somebody else has done the mounting */
};

/* Walks PATH, clears the dead wsfs mounts on it, and checks that WORKSPACE can be mounted there. */
int mountpoint_admit(struct mountpoint *out, const char *path, const struct workspace *workspace,
                     struct error *error);

/* Checks that nothing has been mounted there since, and holds off other wsfs commands until the
 * caller closes *LOCK. */
int mountpoint_claim(const struct mountpoint *mountpoint, int *lock, struct error *error);

void mountpoint_close(struct mountpoint *mountpoint);

/* Whether the FUSE mount that FD lies on has lost its daemon. Waits a few seconds at most. */
bool mountpoint_is_dead(int fd);

/* Fails every request of the FUSE mount DEVICE, if the host has fusectl mounted. The caller holds
 * that mount open, or the number may be another's by now. */
void mountpoint_abort(dev_t device);

/* Detaches the wsfs mount whose root is FD, at PATH. Where the caller may, it also cuts off
 * whoever still uses it. */
int mountpoint_detach(int fd, const char *path, struct error *error);
