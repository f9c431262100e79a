/* Tells the kernel to drop, or fill, what it caches.
 *
 * Entry and page calls wait for locks that requests in flight hold. Make them only with no lock of
 * the daemon's held, unless no such request can exist. */
#pragma once

#include "fs.h"

/* The next use of the name asks again. Unlike an invalidation, this detaches no mount below it. */
/* Dropping pages and expiring entries wait for requests in flight. A request's thread may do either
 * only while this holds, or none might be left to serve those. */
static inline bool kernel_may_be_awaited(const struct fs *fs)
{
    return fs->active_threads < fs->threads && fs->active_threads < REPORT_THREADS / 2;
}

void kernel_expire_entry(struct fs *fs, struct place place);

/* Never waits. */
void kernel_drop_attributes(struct fs *fs, const struct node *node);

/* Drops the attributes too. A LENGTH of 0 reaches the end. A directory's pages are its listing. */
void kernel_drop_pages(struct fs *fs, const struct node *node, off_t offset, off_t length);

/* Fills the page cache, and raises the cached size to the end of the data. */
int kernel_store(struct fs *fs, const struct node *node, off_t offset, const void *data,
                 size_t size);
