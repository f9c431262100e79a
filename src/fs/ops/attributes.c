#include "ops/attributes.h"

#include "access/credentials.h"
#include "access/policy_check.h"
#include "cache/lifetime.h"
#include "files/deferred_close.h"
#include "resolve/estale_recovery.h"
#include "resolve/estale_retry.h"
#include "resolve/resolve_node.h"
#include "wsfs/cleanup.h"

/* Whether a node that cannot be opened is still described. ESTALE would make the kernel look the
 * name up again, but it does not do so for a descriptor or a working directory. A FIFO or socket is
 * opened without the daemon, which so has nothing else to go by. */
static bool outlives_its_name(const struct node *node)
{
    return node_has(node, NODE_REMOVED) || (node->type != S_IFREG && node->type != S_IFLNK);
}

int fs_getattr(struct request *request, struct node *node, const struct handle *handle,
               struct attributes *attributes)
{
    struct fs *fs = request->fs;
    struct jail_stat stat;
    AUTO_CLOSE_AFTER_REPLY int fd = handle ? -1 : node_open(request, node, O_PATH, &stat);
    int r = handle ? jail_stat(handle->fd, &stat) : fd;

    if ((r == -ESTALE || r == -ENOENT) && outlives_its_name(node)) {
        struct stat saved = node_saved_stat(&fs->nodes, node);
        *attributes = attributes_show(fs, &saved);
        return 0;
    }
    if (r < 0)
        return r;
    *attributes = attributes_grant(fs, node, &stat.st);
    return 0;
}

static int set_owner(const struct request *request, struct node *node, int fd,
                     const struct stat *present, const struct stat *wanted, int which)
{
    uid_t uid = (which & FUSE_SET_ATTR_UID) ? wanted->st_uid : ID_UNSET;
    gid_t gid = (which & FUSE_SET_ATTR_GID) ? wanted->st_gid : ID_UNSET;
    int r = credentials_to_host(request, node, present, &uid, &gid);
    return r < 0 ? r : jail_chown(fd, uid, gid);
}

static int set_mode(const struct fs *fs, const struct node *node, int fd, mode_t wanted)
{
    mode_t mode = credentials_safe_mode(fs, node->type | (wanted & ALLPERMS)) & ALLPERMS;
    if (!(mode & S_ISGID))
        return jail_chmod(fd, mode);
    credentials_keep_setgid(fs, true);
    int r = jail_chmod(fd, mode);
    credentials_keep_setgid(fs, false);
    return r;
}

static struct timespec pick_time(struct timespec wanted, bool set, bool now)
{
    if (!set)
        return (struct timespec){.tv_nsec = UTIME_OMIT};
    return now ? (struct timespec){.tv_nsec = UTIME_NOW} : wanted;
}

static int set_times(int fd, const struct stat *wanted, int which)
{
    /* Truncating has set the time, and setting it again would need ownership. */
    if ((which & FUSE_SET_ATTR_SIZE) && (which & FUSE_SET_ATTR_MTIME_NOW))
        return 0;
    struct timespec times[2] = {
        pick_time(wanted->st_atim, which & FUSE_SET_ATTR_ATIME, which & FUSE_SET_ATTR_ATIME_NOW),
        pick_time(wanted->st_mtim, which & FUSE_SET_ATTR_MTIME, which & FUSE_SET_ATTR_MTIME_NOW),
    };
    return jail_utimens(fd, times);
}

static int change(const struct request *request, struct node *node, int fd, struct stat *present,
                  const struct stat *wanted, int which)
{
    const int owner = FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID;
    int r = 0;
    if (which & (owner | FUSE_SET_ATTR_MODE))
        r = credentials_check_device(request, (struct place){node, NULL}, node->type);
    if (r == 0 && (which & owner))
        r = set_owner(request, node, fd, present, wanted, which);
    else if (r == 0 && (which & FUSE_SET_ATTR_SIZE))
        r = credentials_strip_setid(request->fs, fd, present);
    /* A new mode could let more users run a file that has capabilities. */
    if (r == 0 && (which & FUSE_SET_ATTR_MODE))
        r = credentials_strip_capabilities(request->fs, fd, present);
    if (r == 0 && (which & FUSE_SET_ATTR_MODE))
        r = set_mode(request->fs, node, fd, wanted->st_mode);
    if (r == 0 && (which & FUSE_SET_ATTR_SIZE))
        r = handles_truncate(request->fs, node, fd, wanted->st_size);
    if (r == 0 && (which & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)))
        r = set_times(fd, wanted, which);
    return r;
}

int fs_setattr(struct request *request, struct node *node, const struct handle *handle,
               const struct stat *wanted, int which, struct attributes *attributes)
{
    int r = policy_check_node(request, node, ACTION_MODIFY);
    if (r < 0)
        return r;

    bool truncates = which & FUSE_SET_ATTR_SIZE;
    if (!handle)
        walk_begin_change(request, node, truncates);
    struct jail_stat stat;
    AUTO_CLOSE int opened =
        handle ? -1 : node_open(request, node, truncates ? O_WRONLY : O_PATH, &stat);
    int fd = handle ? handle->fd : opened;
    r = handle ? jail_stat(fd, &stat) : fd;
    if (r >= 0 && !handle)
        r = walk_confirm_name(request, node);
    if (r < 0)
        return r;

    retry_end(request);
    node_set(node, NODE_TOUCHED);
    r = change(request, node, fd, &stat.st, wanted, which);
    if (r == 0)
        r = jail_stat(fd, &stat);
    if (r == 0)
        *attributes = attributes_grant(request->fs, node, &stat.st);
    return r;
}

int fs_statfs(struct request *request, struct node *node, struct statvfs *out)
{
    struct fs *fs = request->fs;
    if (node->dev == fs->nodes.root->dev)
        return or_errno(fstatvfs(fs->jail->root, out));
    AUTO_CLOSE_AFTER_REPLY int fd = node_open(request, node, O_PATH, NULL);
    return fd < 0 ? fd : or_errno(fstatvfs(fd, out));
}
