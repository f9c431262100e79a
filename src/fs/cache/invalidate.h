/* What the kernel and the table must forget when the host has changed. For the keeper's thread. */
#pragma once

#include "notify/host_changes.h"

void refresh_change(struct fs *fs, const struct change *change);

/* For when it is not known what has changed. Returns 0 or -errno. */
int refresh_everything(struct fs *fs);
