#include "notify/notify_kernel.h"

#include <errno.h>
#include <string.h>

struct wait_permit wait_permit_take(struct fs *fs)
{
    if (++fs->waiting_threads < fs->threads && !fs->refuses_permits)
        return (struct wait_permit){fs};
    fs->waiting_threads--;
    return (struct wait_permit){NULL};
}

void wait_permit_release(struct wait_permit *permit)
{
    if (permit->fs)
        permit->fs->waiting_threads--;
}

void wait_permits_stop(struct fs *fs)
{
    fs->refuses_permits = true;
    while (fs->waiting_threads > 0)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
}

/* Each call below fails with ENOENT where the kernel has nothing cached. That is success too. */

void notify_expire_entry(struct fs *fs, struct place place)
{
    uint64_t dir = node_id(&fs->nodes, place.dir);
    size_t length = strlen(place.name);
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 16)
    if (fuse_lowlevel_notify_expire_entry(fs->session, dir, place.name, length) == -ENOSYS)
        (void)fuse_lowlevel_notify_inval_entry(fs->session, dir, place.name, length);
#else
    (void)fuse_lowlevel_notify_expire_entry(fs->session, dir, place.name, length,
                                            FUSE_LL_EXPIRE_ONLY);
#endif
}

void notify_drop_attributes(struct fs *fs, const struct node *node)
{
    notify_drop_pages(fs, node, -1, 0);
}

void notify_drop_pages(struct fs *fs, const struct node *node, off_t offset, off_t length)
{
    (void)fuse_lowlevel_notify_inval_inode(fs->session, node_id(&fs->nodes, node), offset, length);
}

int notify_store(struct fs *fs, const struct node *node, off_t offset, const void *data,
                 size_t size)
{
    struct fuse_bufvec buffer = FUSE_BUFVEC_INIT(size);
    buffer.buf[0].mem = (void *)data;
    return fuse_lowlevel_notify_store(fs->session, node_id(&fs->nodes, node), offset, &buffer,
                                      FUSE_BUF_NO_SPLICE);
}
