/* The filesystem's operations as libfuse calls them. */
#pragma once

#include "fs.h"

/* The session's user data is the struct fs. */
extern const struct fuse_lowlevel_ops fs_operations;
