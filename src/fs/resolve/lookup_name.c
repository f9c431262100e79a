#include "resolve/lookup_name.h"

#include "access/policy_check.h"
#include "events/rename_barrier.h"
#include "files/deferred_close.h"
#include "ops/attributes.h"
#include "resolve/estale_retry.h"
#include "resolve/resolve_node.h"
#include "watch/fanotify.h"
#include "wsfs/mutex.h"

/* One look at a name. */
struct look {
    struct place place;
    int dir;
    bool quick; /* describe the name without opening it */
    int fd;     /* what was found, unless the look is quick */
    int opened; /* the same for reading, if it is a directory that has yet to be prepared */
    struct sighting seen;
};

static void look_close(struct look *look)
{
    close_later(&look->fd);
    close_fd(&look->opened);
}

void entry_apply_seal(const struct rule_state *state, struct jail_stat *stat)
{
    if (guard_permits(state, ACTION_LIST))
        return;
    if (!S_ISDIR(stat->st.st_mode))
        stat->st.st_mode = S_IFDIR | 0555;
    stat->st.st_nlink = 2;
    stat->st.st_size = 0;
    stat->st.st_blocks = 0;
}

static int stat_name(struct fs *fs, struct look *look)
{
    struct jail_stat *stat = &look->seen.stat;
    look_close(look);
    if (look->quick) {
        int r = jail_stat_child(fs->jail, look->dir, look->place.name, stat);
        if (r < 0 || (uint32_t)stat->st.st_dev == look->place.dir->dev)
            return r;
    }

    look->fd = jail_open_child(fs->jail, look->dir, look->place.name, O_PATH);
    int r = look->fd < 0 ? look->fd : jail_stat(look->fd, stat);
    /* In /proc, the daemon would be serving its own memory. */
    if (r == 0 && (uint32_t)stat->st.st_dev != look->place.dir->dev &&
        jail_is_kernel_filesystem(look->fd))
        return -EXDEV;
    return r;
}

static int sight(struct fs *fs, struct look *look)
{
    struct sighting *seen = &look->seen;
    *seen = (struct sighting){.parent = look->place.dir, .name = look->place.name};
    int r = stat_name(fs, look);
    if (r < 0)
        return r;

    /* The engine would follow it, and mount elsewhere. */
    r = S_ISLNK(seen->stat.st.st_mode) ? guard_leads_to_mountpoint(fs, look->place) : 0;
    if (r != 0)
        return r < 0 ? r : -ENOENT;

    seen->state = guard_state(fs, look->place, S_ISDIR(seen->stat.st.st_mode));
    if (!seen->state)
        return -ENOMEM;
    entry_apply_seal(seen->state, &seen->stat);
    return 0;
}

int entry_sight(struct fs *fs, struct place place, int dir, struct sighting *seen)
{
    AUTO(look_close) struct look look = {place, dir, fs->is_local, -1, -1, {0}};
    int r = sight(fs, &look);
    *seen = look.seen;
    return r;
}

/* Until a directory is prepared its rules fold case, which hides names that should be listed. So
 * the descriptor for that is taken while the look can still fail. */
static int open_if_unprepared(struct fs *fs, struct look *look)
{
    if (!S_ISDIR(look->seen.stat.st.st_mode) || !guard_permits(look->seen.state, ACTION_LIST))
        return 0;
    AUTO_NODE(known, fs, nodes_find(&fs->nodes, look->place.dir, look->place.name, false));
    if (known.node && node_is(known.node, &look->seen.stat) && node_has(known.node, NODE_PREPARED))
        return 0;
    look->opened = jail_open_child(fs->jail, look->dir, look->place.name, O_RDONLY | O_DIRECTORY);
    return is_shortage(look->opened) ? look->opened : 0;
}

/* A hidden name is ENOENT, with its state left in the sighting. */
static int sight_and_learn(struct fs *fs, struct look *look, unsigned flags, struct node **node)
{
    int r = sight(fs, look);
    if (r == 0 && !guard_permits(look->seen.state, ACTION_SEE))
        return -ENOENT;
    if (r == 0 && !(flags & LEARN_KNOWN_ONLY))
        r = open_if_unprepared(fs, look);
    return r < 0 ? r : nodes_learn(&fs->nodes, &look->seen, flags, node);
}

/* Opens the directory that LOOK found, and takes its attributes again once it is watched. */
static void prepare(struct fs *fs, struct look *look, struct node *node, bool watch)
{
    bool wants_watch = watch && fs->watch && !node_has(node, NODE_WATCHED | NODE_UNWATCHED);
    if (!node_is_dir(node) || (node_has(node, NODE_PREPARED) && !wants_watch) ||
        !guard_permits(node->state, ACTION_LIST))
        return;

    AUTO_CLOSE int fd = take_fd(&look->opened);
    if (fd < 0)
        fd = jail_open_child(fs->jail, look->dir, look->place.name, O_RDONLY | O_DIRECTORY);
    struct jail_stat stat;
    if (fd < 0 || jail_stat(fd, &stat) < 0 || !node_is(node, &stat))
        return;
    entry_prepare_dir(fs, node, fd, watch);
    if (node_has(node, NODE_WATCHED) && jail_stat(fd, &stat) == 0)
        look->seen.stat = stat;
}

void entry_prepare_dir(struct fs *fs, struct node *node, int fd, bool watch)
{
    if (!node_has(node, NODE_PREPARED))
        node_set(node, NODE_PREPARED | (jail_folds_case(fd) ? 0 : NODE_EXACT));
    if (watch && fs->watch)
        watch_add(fs, node, fd);
}

static int learn(struct fs *fs, struct look *look, unsigned flags, struct node **node)
{
    int r = sight_and_learn(fs, look, flags, node);
    if (r == -EAGAIN) {
        LOCKED(&fs->rename_lock);
        r = sight_and_learn(fs, look, flags | LEARN_SETTLED, node);
    }
    if (r == 0)
        prepare(fs, look, *node, flags & LEARN_FOR_KERNEL);
    return r;
}

static int64_t name_lifetime(const struct fs *fs, const struct node *dir)
{
    return cache_lifetime(fs, dir && node_has(dir, NODE_WATCHED));
}

static void fill(struct fs *fs, const struct sighting *seen, struct node *node, struct entry *entry)
{
    entry->node = node;
    entry->attributes = attributes_grant(fs, node, &seen->stat.st);
    entry->lifetime = retry_holds(fs, node) ? 0 : name_lifetime(fs, seen->parent);
}

int entry_find(struct request *request, struct place place, int dir, struct entry *entry)
{
    struct fs *fs = request->fs;
    AUTO(look_close) struct look look = {place, dir, false, -1, -1, {0}};
    AUTO_NODE(found, fs, NULL);
    int r = learn(fs, &look, LEARN_FOR_KERNEL, &found.node);

    if (r == -EXDEV && guard_permits(guard_state(fs, place, true), ACTION_SEE))
        return guard_deny(request, place, EXDEV, SETTING_SUBMOUNTS,
                          fs->jail->submounts ? "a kernel filesystem is mounted here"
                                              : "a mount point; --submounts would admit it");
    if (r == -EXDEV)
        return -ENOENT;
    if (r == -ENOENT && look.seen.state) {
        /* Not cached, so that every attempt is reported. */
        entry->lifetime = 0;
        return guard_name(request, place, look.seen.state, ACTION_SEE);
    }
    if (r < 0)
        return r;

    if (!node_is_dir(found.node))
        retry_hold(request, found.node, &look.fd);
    fill(fs, &look.seen, found.node, entry);
    return 0;
}

int entry_list(struct fs *fs, struct place place, int dir, struct entry *entry)
{
    AUTO(look_close) struct look look = {place, dir, fs->is_local, -1, -1, {0}};
    AUTO_NODE(found, fs, NULL);
    int r = learn(fs, &look, LEARN_FOR_KERNEL, &found.node);
    if (r == 0)
        fill(fs, &look.seen, found.node, entry);
    return r;
}

int entry_of_new_file(struct fs *fs, const struct sighting *seen, struct entry *entry)
{
    /* The kernel keeps renames out of the directory until it has the answer. */
    AUTO_NODE(made, fs, NULL);
    int r = nodes_learn(&fs->nodes, seen, LEARN_FOR_KERNEL | LEARN_SETTLED, &made.node);
    if (r == 0)
        fill(fs, seen, made.node, entry);
    return r;
}

int entry_refresh(struct fs *fs, struct place place, unsigned flags, struct node **node)
{
    if (!guard_permits(place.dir->state, ACTION_LIST))
        return -ENOENT;
    AUTO_CLOSE int dir = node_open_known(fs, place.dir, O_PATH | O_DIRECTORY, NULL);
    if (dir < 0)
        return dir;

    AUTO(look_close) struct look look = {place, dir, fs->is_local, -1, -1, {0}};
    LOCKED(&fs->rename_lock);
    int r = sight_and_learn(fs, &look, flags | LEARN_SETTLED, node);
    if (r == 0)
        prepare(fs, &look, *node, false);
    else if (r == -ENOENT)
        nodes_miss(&fs->nodes, place.dir, place.name);
    return r;
}

int fs_lookup(struct request *request, struct place place, struct entry *entry)
{
    /* Unwatched, an absence is not cached at all: a file that the host has just made must open. */
    bool watched = node_has(place.dir, NODE_WATCHED);
    *entry = (struct entry){.lifetime = watched ? name_lifetime(request->fs, place.dir) : 0};
    if (!guard_permits(place.dir->state, ACTION_LIST))
        return 0;

    /* Checking a name that it has cached, the kernel takes ESTALE for an absence and asks again
     * without a new walk. That must not pass for the retry. */
    struct nodes *nodes = &request->fs->nodes;
    AUTO_NODE(known, request->fs, nodes_find(nodes, place.dir, place.name, false));
    crossing_yield(request, known.node);
    request->sought = place.name;
    if (known.node && node_is_known_to_kernel(nodes, known.node) &&
        !retry_follows(request, known.node))
        request->checked = known.node;
    AUTO_CLOSE_LATER int dir = node_open_dir(request, place.dir);
    request->checked = NULL;
    if (dir < 0)
        return dir;
    int r = entry_find(request, place, dir, entry);
    if (r == 0 && node_is_dir(entry->node))
        crossing_note_lookup(request, place.dir, entry->node);
    return r == -ENOENT ? 0 : r;
}

void fs_forget(struct fs *fs, struct node *node, uint64_t count)
{
    if (!node_has(node, NODE_WATCHED | NODE_UNWATCHED)) {
        node_forget(&fs->nodes, node, count);
        return;
    }
    AUTO_NODE(dir, fs, node_ref(&fs->nodes, node));
    node_forget(&fs->nodes, node, count);
    watch_remove_if_unused(fs, dir.node);
}
