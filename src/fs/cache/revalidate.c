#include "cache/revalidate.h"

#include "notify/notify_kernel.h"
#include "table/node_paths.h"
#include "watch/fanotify.h"
#include "wsfs/cleanup.h"

#define SEND_AHEAD_BYTES (128 * 1024)
#define UNSETTLED 1

/* Whether a further change is sure to move the file's times. */
static bool is_settled(const struct stat *st)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    int64_t grain = st->st_ctim.tv_nsec == 0 ? 2 * SECOND : 20 * MILLISECOND;
    return nanoseconds(st->st_ctim) < nanoseconds(now) - grain;
}

/* Stands for one version of the file, with the lowest bit set where it may stand for several. */
static uint64_t stamp_of(const struct stat *st)
{
    int64_t parts[] = {st->st_size, nanoseconds(st->st_mtim), nanoseconds(st->st_ctim)};
    return hash_bytes(0, parts, sizeof parts) << 1 | (is_settled(st) ? 0 : UNSETTLED);
}

/* While a file is changing, two answers may have reached the kernel in the wrong order. */
static bool is_as_told(struct fs *fs, const struct node *node, const struct stat *st)
{
    struct stat told = node_saved_stat(&fs->nodes, node);
    return told.st_size == st->st_size && nanoseconds(told.st_ctim) == nanoseconds(st->st_ctim) &&
           nanoseconds(told.st_mtim) == nanoseconds(st->st_mtim) && is_settled(st);
}

/* sendfile() and mmap() go by the cached size without asking again. Storing a byte raises it. */
static void raise_size(struct fs *fs, struct node *node, int fd, off_t size)
{
    char last = 0;
    if (size == 0 || pread(fd, &last, 1, size - 1) != 1)
        return;
    node_set(node, NODE_PAGES);
    (void)notify_store(fs, node, size - 1, &last, 1);
}

void pages_check_size(struct node_handles *opens, const struct stat *st, int fd)
{
    struct fs *fs = opens->fs;
    if (is_as_told(fs, opens->node, st))
        return;

    if (!opens->handles)
        raise_size(fs, opens->node, fd, st->st_size);
    notify_drop_attributes(fs, opens->node);
}

static bool are_current(struct fs *fs, struct node *node, uint64_t stamp)
{
    uint64_t before = node->pages_stamp;
    if (!node_has(node, NODE_CURRENT))
        return false;
    if (before == stamp && !(stamp & UNSETTLED))
        return true;
    /* The times cannot tell, but the host's events can, and any that matter are queued by now. */
    if (node_has(node, NODE_TOUCHED) || (before | UNSETTLED) == (stamp | UNSETTLED))
        return watch_drain(fs) >= 0 && node_has(node, NODE_CURRENT);
    return false;
}

/* A mapping could lose its own store to the byte that raises the size. That is risked only where
 * the host is known to have written, which no mapping survives intact anyway. */
static bool must_spare_mapping(struct fs *fs, struct node *node)
{
    AUTO_CLOSE int mapped = handles_duplicate_mappable(fs, node);
    if (mapped == -ESTALE)
        return false;
    (void)watch_drain(fs);
    return !node_has(node, NODE_EDITED);
}

void pages_raise_shared_size(struct fs *fs, struct node *node, const struct stat *st, int fd)
{
    if (!handles_exist(fs, node) || is_as_told(fs, node, st) ||
        are_current(fs, node, stamp_of(st)) || must_spare_mapping(fs, node))
        return;
    AUTO_WAIT_PERMIT(permit, fs);
    if (!permit.fs)
        return;
    /* Or another reader would be served the zeros past the old end of a cached page. */
    notify_drop_pages(fs, node, 0, 0);
    raise_size(fs, node, fd, st->st_size);
}

static void send_ahead(struct fs *fs, const struct node *node, int fd, size_t size)
{
    AUTO_FREE char *content = malloc(size);
    if (content && pread(fd, content, size, 0) == (ssize_t)size)
        (void)notify_store(fs, node, 0, content, size);
}

bool pages_check_content(struct node_handles *opens, const struct stat *st, int fd)
{
    struct fs *fs = opens->fs;
    struct node *node = opens->node;
    bool had_pages = node_has(node, NODE_PAGES);
    if (fd >= 0)
        node_set(node, NODE_PAGES);

    uint64_t stamp = stamp_of(st);
    bool covered = fs->watch && st->st_nlink == 1 && node_is_watched(&fs->nodes, node);
    bool current = covered && had_pages && are_current(fs, node, stamp);
    node_clear(node, NODE_TOUCHED | NODE_EDITED | (current ? 0 : NODE_CURRENT));
    node->pages_stamp = stamp;
    if (current)
        return true;
    /* With the file open elsewhere, a request in flight may hold a page. The kernel then drops them
     * after the answer, too late to call them current for the next open. */
    if (!covered || opens->handles)
        return false;

    node_set(node, NODE_CURRENT);
    if (had_pages)
        notify_drop_pages(fs, node, 0, 0);
    if (fd >= 0 && st->st_size > 0 && st->st_size <= SEND_AHEAD_BYTES)
        send_ahead(fs, node, fd, (size_t)st->st_size);
    return true;
}

/* Leaves the change time out, so that a rename or chmod after the close makes no difference. */
static uint32_t short_stamp_of(const struct stat *st)
{
    int64_t parts[] = {st->st_size, nanoseconds(st->st_mtim)};
    return (uint32_t)hash_bytes(0, parts, sizeof parts) | 1;
}

void pages_note_passed(struct node *node, int fd)
{
    struct jail_stat stat;
    if (jail_stat(fd, &stat) == 0)
        node->passed_stamp = short_stamp_of(&stat.st);
}

bool pages_are_as_passed(const struct node *node, const struct stat *st)
{
    return node->passed_stamp == short_stamp_of(st);
}

static bool sweep_one(struct fs *fs, struct node *node)
{
    if (node_is_watched(&fs->nodes, node))
        return false;
    AUTO_CLOSE int fd = handles_duplicate(fs, node);
    struct jail_stat stat;
    /* Nothing on the host can name a removed file. */
    if (fd < 0 || jail_stat(fd, &stat) < 0 || stat.st.st_nlink == 0)
        return false;

    uint64_t stamp = stamp_of(&stat.st);
    if (atomic_exchange(&node->pages_stamp, stamp) != stamp) {
        node_clear(node, NODE_CURRENT);
        notify_drop_pages(fs, node, 0, 0);
    }
    return true;
}

bool pages_sweep(struct fs *fs)
{
    size_t count = 0;
    AUTO_FREE struct node **open = handles_snapshot(fs, &count);
    if (!open)
        return true;
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        any |= sweep_one(fs, open[i]);
        node_unref(&fs->nodes, open[i]);
    }
    return any;
}
