#include "resolve/resolve_node.h"

#include "files/handles.h"
#include "resolve/estale_retry.h"
#include "resolve/find_moved_dir.h"
#include "resolve/lookup_name.h"
#include "wsfs/mutex.h"

/* How many moved directories one path may have on it. */
#define MAX_SEARCHES 4
/* How many of a file's hard links are looked at each time that it is opened. */
#define MAX_NAMES_CHECKED 8

/* The errors that say: something else is at this path now. */
static bool means_replaced(int error)
{
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP || error == -EXDEV ||
           error == -EISDIR || error == -ENXIO;
}

/* Returns FD, which it takes over, if that holds NODE. */
static int verify(const struct node *node, int fd, struct jail_stat *stat)
{
    AUTO_CLOSE int owned = fd;
    if (fd < 0)
        return fd;
    struct jail_stat found;
    int r = jail_stat(fd, &found);
    if (r < 0)
        return r;
    policy_apply_seal(node->state, &found);
    if (!node_is(node, &found))
        return -ESTALE;
    if (stat)
        *stat = found;
    return take_fd(&owned);
}

static int open_path(struct fs *fs, const struct node *node, const char *path, int flags,
                     struct jail_stat *stat)
{
    int fd = jail_open(fs->jail, path, flags);
    bool is_leased = fd == -EWOULDBLOCK;
    if (is_leased)
        fd = jail_open(fs->jail, path, O_PATH);
    AUTO_CLOSE int found = verify(node, means_replaced(fd) ? -ESTALE : fd, stat);
    /* Known now to be no FIFO, the file can be waited for until its lease is broken. */
    return found >= 0 && is_leased ? jail_reopen(found, flags) : take_fd(&found);
}

/* A walk may have reached a directory on PATH by the name that the host has just taken from it, and
 * given to another. Returns whether the caller is sent round again for that. */
static bool is_sent_back(struct request *request, const struct node_path *path)
{
    if (!request->by_path || request->retried || (!path->found && path->followed_at == 0))
        return false;
    if (path->found && retry_follows(request, path->found)) {
        request->retried = true;
        return false;
    }
    if (!path->found && retry_since(request, path->followed_at))
        return false;
    (void)retry_begin(request, path->found);
    return true;
}

/* With a REQUEST, returns -ERESTART where that is sent back. The watcher can change the path
 * between any two calls, so each call for a request must pass it. */
static int open_by_names(struct fs *fs, struct request *request, const struct node *node, int flags,
                         struct jail_stat *stat)
{
    int fd = -ESTALE;
    for (unsigned which = 0; fd == -ESTALE; which++) {
        AUTO(node_path_free) struct node_path path;
        int r = node_path(&fs->nodes, node, which, &path);
        if (r < 0)
            return r == -ENOENT ? -ESTALE : r;

        if (request && is_sent_back(request, &path))
            return -ERESTART;
        fd = open_path(fs, node, path.text, flags, stat);
    }
    return fd;
}

int node_open_known(struct fs *fs, const struct node *node, int flags, struct jail_stat *stat)
{
    return open_by_names(fs, NULL, node, flags, stat);
}

/* The highest directory at or above NODE to which its name no longer leads, referenced; or NULL. */
static struct node *find_break(struct fs *fs, struct node *node)
{
    struct node *broken = node_is_dir(node) ? node_ref(&fs->nodes, node) : NULL;
    for (;;) {
        AUTO_NODE(parent, fs, node_parent(&fs->nodes, broken ? broken : node));
        if (!parent.node)
            return broken;
        AUTO_CLOSE int fd = node_open_known(fs, parent.node, O_PATH, NULL);
        if (fd != -ESTALE)
            return broken;
        node_unref(&fs->nodes, broken);
        broken = take_pointer(&parent.node);
    }
}

/* An open file follows its inode, but one that still has a name somewhere gives no more access than
 * it was opened with: the host may have moved it out, or under a rule. */
static int open_by_handle(const struct request *request, struct node *node, int flags,
                          struct jail_stat *stat)
{
    struct jail_stat found;
    AUTO_CLOSE int fd = verify(node, handles_duplicate(request->fs, node), &found);
    if (fd < 0)
        return fd;
    bool only_reads =
        (flags & (O_ACCMODE | O_PATH)) == O_RDONLY && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_WRONLY;
    if (request->by_path && found.st.st_nlink > 0 && !only_reads)
        return -ESTALE;
    if (stat)
        *stat = found;
    return (flags & O_PATH) ? take_fd(&fd) : jail_reopen(fd, flags);
}

static int open_without_name(const struct request *request, struct node *node, int flags,
                             struct jail_stat *stat)
{
    int fd = verify(node, retry_open(request, node, flags), stat);
    /* A caller that came by a cached name must first be sent to look at that name again. */
    if (fd == -ESTALE && (!request->by_path || retry_follows(request, node)))
        fd = open_by_handle(request, node, flags, stat);
    return fd;
}

/* Whether the directory that has taken DIR's path has NAME in it. */
static bool successor_has(struct fs *fs, const struct node *dir, const char *name)
{
    AUTO(node_path_free) struct node_path path;
    if (node_path(&fs->nodes, dir, 0, &path) < 0)
        return false;
    AUTO_CLOSE int successor = jail_open(fs->jail, path.text, O_PATH | O_DIRECTORY);
    struct jail_stat stat;
    return successor >= 0 && jail_stat_child(fs->jail, successor, name, &stat) == 0;
}

/* The kernel does not retry the last lookup of mkdir() and its like. So a lookup is sent round
 * again only if that is needed to find the name, and otherwise the operation after it is. */
static bool should_walk_again(const struct request *request, const struct node *node)
{
    return request->by_path || (request->sought && !request->checked &&
                                successor_has(request->fs, node, request->sought));
}

/* Has the table follow BROKEN, which is NODE or above it. Returns 0, or what to answer. */
static int mend(struct request *request, struct node *node, struct node *broken)
{
    /* Only a walk that starts in the moved directory meets it a second time. Any other must not
     * follow it, since the host may have put a new directory under the old name. */
    bool is_first_try = !request->retried && !retry_follows(request, broken);
    if (is_first_try && should_walk_again(request, node))
        return retry_begin(request, broken);
    request->retried = true;

    int r = find_moved_dir(request->fs, broken);
    if (r != -ENOENT)
        return r;
    if (!node_is_dir(node))
        return retry_begin(request, broken);
    /* It may have been moved out of a directory that was then removed. */
    r = broken != node ? find_moved_dir(request->fs, node) : -ENOENT;
    /* What looked like a check may be a lookup. If it is a check, the lookup comes next. */
    if (r == -ENOENT && is_first_try && request->checked &&
        successor_has(request->fs, node, request->sought))
        return retry_begin(request, request->checked);
    return r;
}

static int open_after_search(struct request *request, struct node *node, int flags,
                             struct jail_stat *stat)
{
    struct fs *fs = request->fs;
    for (int i = 0; i < MAX_SEARCHES; i++) {
        /* With no break to be found, the watcher may have just mended it. */
        AUTO_NODE(broken, fs, find_break(fs, node));
        int r = broken.node ? mend(request, node, broken.node) : 0;
        if (r < 0)
            return r;
        int fd = open_by_names(fs, request, node, flags, stat);
        if (fd != -ESTALE)
            return fd == -ERESTART ? -ESTALE : fd;
        if (!broken.node && !node_is_dir(node))
            break;
    }
    return retry_begin(request, node);
}

int node_open(struct request *request, struct node *node, int flags, struct jail_stat *stat)
{
    struct fs *fs = request->fs;
    int fd = open_by_names(fs, request, node, flags, stat);
    if (fd == -ESTALE) {
        /* A rename through the mount may have reached the host and not yet the table. */
        LOCKED(&fs->rename_lock);
        fd = open_by_names(fs, request, node, O_PATH, stat);
        if (fd >= 0 && !(flags & O_PATH)) {
            AUTO_CLOSE int found = fd;
            fd = jail_reopen(found, flags | O_NONBLOCK);
        }
    }
    if (fd == -ERESTART)
        return -ESTALE;

    /* A directory above an open file may have been closed to the daemon since. */
    bool is_barred = fd == -EACCES && !request->by_path;
    if ((fd == -ESTALE || is_barred) && !node_is_dir(node)) {
        int other = open_without_name(request, node, flags, stat);
        if (other != -ESTALE)
            return other;
    }
    return fd == -ESTALE ? open_after_search(request, node, flags, stat) : fd;
}

/* A file that has one name in the table was just opened by it. Returns when a directory above one
 * of several was found in a new place, if that was just now. */
static int64_t check_names(struct fs *fs, const struct node *node)
{
    int64_t followed_at = 0;
    char name[NAME_MAX + 1];
    AUTO_NODE(second, fs, node_name(&fs->nodes, node, 1, name));
    for (unsigned which = 0; second.node && which < MAX_NAMES_CHECKED; which++) {
        AUTO_NODE(parent, fs, node_name(&fs->nodes, node, which, name));
        if (!parent.node)
            break;
        AUTO(node_path_free) struct node_path path;
        if (node_path(&fs->nodes, parent.node, 0, &path) == 0 && path.followed_at > followed_at)
            followed_at = path.followed_at;
        AUTO_NODE(found, fs, NULL);
        if (lookup_refresh(fs, (struct place){parent.node, name}, LEARN_KNOWN_ONLY, &found.node) ==
            -ESTALE)
            nodes_note_absent(&fs->nodes, parent.node, name);
    }
    return followed_at;
}

bool node_has_no_descriptor(struct fs *fs, const struct node *node)
{
    /* The daemon does not hear of every open of the other types. */
    return node->type == S_IFREG && !handles_exist(fs, node);
}

int node_confirm_name(const struct request *request, struct node *node)
{
    if (node->type != S_IFREG || !request->by_path)
        return 0;
    int64_t followed_at = check_names(request->fs, node);
    if (followed_at != 0 && !request->retried && !retry_since(request, followed_at))
        return retry_begin(request, node);
    return node_has_just_lost_a_name(node) ? retry_once(request, node) : 0;
}

int node_open_dir(struct request *request, struct node *node)
{
    return node_open(request, node, O_PATH | O_DIRECTORY, NULL);
}
