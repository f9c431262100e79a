/* Closing files, and the locks that go with that. */
#pragma once

#include "files/handles.h"

/* A descriptor of the process OWNER was closed. */
int fs_flush(struct fs *fs, const struct handle *handle, uint64_t owner);

/* Closes the handle, and drops the locks that were taken through it. */
void fs_release(struct handle *handle);

/* Closes whatever the kernel never released. Call it once no thread serves. */
void fs_release_all(struct fs *fs);
