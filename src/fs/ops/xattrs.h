/* Extended attributes. */
#pragma once

#include "fs.h"

/* Both return a length, and with a SIZE of 0 the length that is needed. */
int fs_getxattr(struct request *request, struct node *node, const char *key, char *value,
                size_t size);
int fs_listxattr(struct request *request, struct node *node, char *keys, size_t size);

/* A VALUE of NULL removes the attribute. */
int fs_setxattr(struct request *request, struct node *node, const char *key, const char *value,
                size_t size, int flags);
