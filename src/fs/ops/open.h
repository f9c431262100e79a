/* Opening and creating regular files. Each takes the flags from INFO, and leaves the handle and the
 * way it is cached there. */
#pragma once

#include "files/handles.h"

int fs_open(struct request *request, struct node *node, struct fuse_file_info *info);

/* With no name in PLACE, the file has none either, as for O_TMPFILE. */
int fs_create(struct request *request, struct place place, mode_t mode, struct fuse_file_info *info,
              struct entry *entry);
