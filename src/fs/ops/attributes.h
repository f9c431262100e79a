/* Reading and changing attributes. */
#pragma once

#include "files/handles.h"
#include "fs.h"

/* HANDLE may be NULL in both. WHICH has FUSE_SET_ATTR bits. */
int fs_getattr(struct request *request, struct node *node, const struct handle *handle,
               struct attributes *attributes);
int fs_setattr(struct request *request, struct node *node, const struct handle *handle,
               const struct stat *wanted, int which, struct attributes *attributes);

int fs_statfs(struct request *request, struct node *node, struct statvfs *out);
