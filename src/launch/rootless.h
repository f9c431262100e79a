/* Does what `podman unshare` does, to this process.
 *
 * A mount made as root of Podman's user namespace may admit the image's USER with no change to
 * fuse.conf. A pause process keeps that namespace alive, and joining it costs no call to Podman. */
#pragma once

#include "state.h"

/* Joins the user and mount namespaces of the user's rootless Podman. */
int rootless_join(const struct launch *launch, struct error *error);
