/* The filesystem's operations as libfuse calls them. */
#pragma once

#include "fs.h"

struct fuse_in_header;

/* Has libfuse serve the request of SIZE bytes at HEADER. */
void dispatch_request(struct fs *fs, struct fuse_in_header *header, size_t size);

/* Frees the interrupts that came after their request was answered. Call once no thread serves. */
void dispatch_drop_interrupts(struct fs *fs);

/* All but init. The session's user data is the struct fs. */
extern const struct fuse_lowlevel_ops fs_operations;
