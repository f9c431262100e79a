/* Reading and changing attributes, and how long the kernel may keep them. */
#pragma once

#include "files/handles.h"
#include "fs.h"

/* How long the kernel may cache something whose changes the watcher does, or does not, hear. */
int64_t cache_lifetime(const struct fs *fs, bool watched);

/* The inode number that the mount shows for INO on DEV. */
uint64_t attributes_ino(const struct fs *fs, uint32_t dev, uint64_t ino);

/* ST as the mount shows it, for the kernel to use once. */
struct attributes attributes_show(const struct fs *fs, const struct stat *st);

/* The same for the kernel to cache as NODE's. */
struct attributes attributes_grant(struct fs *fs, struct node *node, const struct stat *st);

/* HANDLE may be NULL in both. WHICH has FUSE_SET_ATTR bits. */
int fs_getattr(struct request *request, struct node *node, const struct handle *handle,
               struct attributes *attributes);
int fs_setattr(struct request *request, struct node *node, const struct handle *handle,
               const struct stat *wanted, int which, struct attributes *attributes);

int fs_statfs(struct request *request, struct node *node, struct statvfs *out);
