#include "ops/io.h"

#include <string.h>
#include <sys/uio.h>

#include "notify/invalidation_queue.h"
#include "notify/notify_kernel.h"
#include "wsfs/cleanup.h"

/* The answer has 32 bits for the count. */
#define MAX_COPY ((size_t)1 << 30)
#define MAX_REWRITES 16

static bool has_size(int fd, off_t size)
{
    struct stat st;
    return fstat(fd, &st) == 0 && st.st_size == size;
}

static bool has_content(int fd, const char *data, size_t size, off_t offset)
{
    AUTO_FREE char *found = malloc(size);
    return found && pread(fd, found, size, offset) == (ssize_t)size &&
           memcmp(found, data, size) == 0;
}

/* Returns a descriptor for reading NODE if a shared mapping could write an old page back over a
 * write, and otherwise -ESTALE. No page is written back past the size that the kernel knows, so an
 * append is safe. */
static int open_if_at_risk(struct fs *fs, const struct node *node, bool append)
{
    return append ? -ESTALE : handles_duplicate_mappable(fs, node);
}

/* The write went past the page cache, and a reader must not find the old pages once it has
 * returned. Dropping one that a shared mapping has dirtied writes it back, over the new data. Then
 * the write is made again, and this time to the page as well. Bytes that still differ after many
 * rounds are being written by somebody else, who may as well come last. */
static int drop_written_pages(struct fs *fs, const struct handle *handle, const char *data,
                              size_t size, off_t offset, bool append)
{
    AUTO_WAIT_PERMIT(permit, fs);
    if (!permit.fs) {
        invalidation_queue_pages(fs, handle->node);
        AUTO_CLOSE int mapped = open_if_at_risk(fs, handle->node, append);
        return mapped == -ESTALE ? 0 : -ENOBUFS;
    }
    for (int i = 0; i < MAX_REWRITES; i++) {
        notify_drop_pages(fs, handle->node, offset, append ? 0 : (off_t)size);
        AUTO_CLOSE int mapped = open_if_at_risk(fs, handle->node, append);
        if (mapped < 0)
            return mapped == -ESTALE ? 0 : mapped;
        if (has_content(mapped, data, size, offset))
            break;
        if (pwrite(handle->fd, data, size, offset) < 0)
            return negative_errno();
        (void)notify_store(fs, handle->node, offset, data, size);
    }
    return 0;
}

ssize_t fs_write(struct fs *fs, const struct handle *handle, const char *data, size_t size,
                 off_t offset, bool append)
{
    struct node *node = handle->node;
    /* The offset of an append is the size that the kernel has cached, and the host may have
     * appended since. */
    struct iovec content = {(void *)data, size};
    ssize_t written = pwritev2(handle->fd, &content, 1, offset, append ? RWF_APPEND : 0);
    if (written < 0)
        return negative_errno();

    node_set(node, NODE_TOUCHED);
    if (handle->uncached && node_has(node, NODE_PAGES)) {
        int r = drop_written_pages(fs, handle, data, (size_t)written, offset, append);
        if (r < 0)
            return r;
    } else if (!handle->uncached && append && !has_size(handle->fd, offset + written)) {
        /* The kernel has cached the data at the wrong place, and holds that page locked. */
        invalidation_queue_pages(fs, node);
    }
    return written;
}

ssize_t fs_copy_range(const struct handle *from, off_t from_offset, const struct handle *to,
                      off_t to_offset, size_t size)
{
    ssize_t copied = copy_file_range(from->fd, &from_offset, to->fd, &to_offset,
                                     size < MAX_COPY ? size : MAX_COPY, 0);
    node_set(to->node, NODE_TOUCHED);
    return copied < 0 ? negative_errno() : copied;
}

int fs_fallocate(const struct handle *handle, int mode, off_t offset, off_t length)
{
    int r = or_errno(fallocate(handle->fd, mode, offset, length));
    node_set(handle->node, NODE_TOUCHED);
    return r;
}

int fs_fsync(int fd, bool data_only)
{
    return or_errno(data_only ? fdatasync(fd) : fsync(fd));
}
