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
struct lookup {
    struct place place;
    int dir;
    bool quick; /* describe the name without opening it */
    int fd;     /* what was found, unless the look is quick */
    int opened; /* the same for reading, if it is a directory that has yet to be prepared */
    struct lookup_result seen;
};

static void lookup_close(struct lookup *lookup)
{
    close_after_reply(&lookup->fd);
    close_fd(&lookup->opened);
}

void policy_apply_seal(const struct rule_state *state, struct jail_stat *stat)
{
    if (policy_permits(state, ACTION_LIST))
        return;
    if (!S_ISDIR(stat->st.st_mode))
        stat->st.st_mode = S_IFDIR | 0555;
    stat->st.st_nlink = 2;
    stat->st.st_size = 0;
    stat->st.st_blocks = 0;
}

static int stat_name(struct fs *fs, struct lookup *lookup)
{
    struct jail_stat *stat = &lookup->seen.stat;
    lookup_close(lookup);
    if (lookup->quick) {
        int r = jail_stat_child(fs->jail, lookup->dir, lookup->place.name, stat);
        if (r < 0 || (uint32_t)stat->st.st_dev == lookup->place.dir->dev)
            return r;
    }

    lookup->fd = jail_open_child(fs->jail, lookup->dir, lookup->place.name, O_PATH);
    int r = lookup->fd < 0 ? lookup->fd : jail_stat(lookup->fd, stat);
    /* In /proc, the daemon would be serving its own memory. */
    if (r == 0 && (uint32_t)stat->st.st_dev != lookup->place.dir->dev &&
        jail_is_kernel_filesystem(lookup->fd))
        return -EXDEV;
    return r;
}

static int describe(struct fs *fs, struct lookup *lookup)
{
    struct lookup_result *seen = &lookup->seen;
    *seen = (struct lookup_result){.parent = lookup->place.dir, .name = lookup->place.name};
    int r = stat_name(fs, lookup);
    if (r < 0)
        return r;

    /* The engine would follow it, and mount elsewhere. */
    r = S_ISLNK(seen->stat.st.st_mode) ? policy_leads_to_mountpoint(fs, lookup->place) : 0;
    if (r != 0)
        return r < 0 ? r : -ENOENT;

    seen->state = policy_state(fs, lookup->place, S_ISDIR(seen->stat.st.st_mode));
    if (!seen->state)
        return -ENOMEM;
    policy_apply_seal(seen->state, &seen->stat);
    return 0;
}

int lookup_stat(struct fs *fs, struct place place, int dir, struct lookup_result *seen)
{
    AUTO(lookup_close) struct lookup lookup = {place, dir, fs->is_local, -1, -1, {0}};
    int r = describe(fs, &lookup);
    *seen = lookup.seen;
    return r;
}

/* Until a directory is prepared its rules fold case, which hides names that should be listed. So
 * the descriptor for that is taken while the look can still fail. */
static int open_if_unprepared(struct fs *fs, struct lookup *lookup)
{
    if (!S_ISDIR(lookup->seen.stat.st.st_mode) || !policy_permits(lookup->seen.state, ACTION_LIST))
        return 0;
    AUTO_NODE(known, fs, nodes_find(&fs->nodes, lookup->place.dir, lookup->place.name, false));
    if (known.node && node_is(known.node, &lookup->seen.stat) &&
        node_has(known.node, NODE_PREPARED))
        return 0;
    lookup->opened =
        jail_open_child(fs->jail, lookup->dir, lookup->place.name, O_RDONLY | O_DIRECTORY);
    return is_shortage(lookup->opened) ? lookup->opened : 0;
}

/* A hidden name is ENOENT, with its state left in the sighting. */
static int describe_and_learn(struct fs *fs, struct lookup *lookup, unsigned flags,
                              struct node **node)
{
    int r = describe(fs, lookup);
    if (r == 0 && !policy_permits(lookup->seen.state, ACTION_SEE))
        return -ENOENT;
    if (r == 0 && !(flags & LEARN_KNOWN_ONLY))
        r = open_if_unprepared(fs, lookup);
    return r < 0 ? r : nodes_learn(&fs->nodes, &lookup->seen, flags, node);
}

/* Opens the directory that LOOK found, and takes its attributes again once it is watched. */
static void prepare(struct fs *fs, struct lookup *lookup, struct node *node, bool watch)
{
    bool wants_watch = watch && fs->watch && !node_has(node, NODE_WATCHED | NODE_UNWATCHED);
    if (!node_is_dir(node) || (node_has(node, NODE_PREPARED) && !wants_watch) ||
        !policy_permits(node->state, ACTION_LIST))
        return;

    AUTO_CLOSE int fd = take_fd(&lookup->opened);
    if (fd < 0)
        fd = jail_open_child(fs->jail, lookup->dir, lookup->place.name, O_RDONLY | O_DIRECTORY);
    struct jail_stat stat;
    if (fd < 0 || jail_stat(fd, &stat) < 0 || !node_is(node, &stat))
        return;
    lookup_prepare_dir(fs, node, fd, watch);
    if (node_has(node, NODE_WATCHED) && jail_stat(fd, &stat) == 0)
        lookup->seen.stat = stat;
}

void lookup_prepare_dir(struct fs *fs, struct node *node, int fd, bool watch)
{
    if (!node_has(node, NODE_PREPARED))
        node_set(node, NODE_PREPARED | (jail_folds_case(fd) ? 0 : NODE_CASE_SENSITIVE));
    if (watch && fs->watch)
        watch_add(fs, node, fd);
}

static int learn(struct fs *fs, struct lookup *lookup, unsigned flags, struct node **node)
{
    int r = describe_and_learn(fs, lookup, flags, node);
    if (r == -EAGAIN) {
        LOCKED(&fs->rename_lock);
        r = describe_and_learn(fs, lookup, flags | LEARN_RENAME_LOCKED, node);
    }
    if (r == 0)
        prepare(fs, lookup, *node, flags & LEARN_FOR_KERNEL);
    return r;
}

static int64_t name_lifetime(const struct fs *fs, const struct node *dir)
{
    return cache_lifetime(fs, dir && node_has(dir, NODE_WATCHED));
}

static void fill(struct fs *fs, const struct lookup_result *seen, struct node *node,
                 struct entry *entry)
{
    entry->node = node;
    entry->attributes = attributes_grant(fs, node, &seen->stat.st);
    entry->lifetime = retry_holds(fs, node) ? 0 : name_lifetime(fs, seen->parent);
}

int entry_find(struct request *request, struct place place, int dir, struct entry *entry)
{
    struct fs *fs = request->fs;
    AUTO(lookup_close) struct lookup lookup = {place, dir, false, -1, -1, {0}};
    AUTO_NODE(found, fs, NULL);
    int r = learn(fs, &lookup, LEARN_FOR_KERNEL, &found.node);

    if (r == -EXDEV && policy_permits(policy_state(fs, place, true), ACTION_SEE))
        return policy_deny(request, place, EXDEV, SETTING_SUBMOUNTS,
                           fs->jail->submounts ? "a kernel filesystem is mounted here"
                                               : "a mount point; --submounts would admit it");
    if (r == -EXDEV)
        return -ENOENT;
    if (r == -ENOENT && lookup.seen.state) {
        /* Not cached, so that every attempt is reported. */
        entry->lifetime = 0;
        return policy_check_name(request, place, lookup.seen.state, ACTION_SEE);
    }
    if (r < 0)
        return r;

    if (!node_is_dir(found.node))
        retry_hold(request, found.node, &lookup.fd);
    fill(fs, &lookup.seen, found.node, entry);
    return 0;
}

int entry_list(struct fs *fs, struct place place, int dir, struct entry *entry)
{
    AUTO(lookup_close) struct lookup lookup = {place, dir, fs->is_local, -1, -1, {0}};
    AUTO_NODE(found, fs, NULL);
    int r = learn(fs, &lookup, LEARN_FOR_KERNEL, &found.node);
    if (r == 0)
        fill(fs, &lookup.seen, found.node, entry);
    return r;
}

int entry_of_new_file(struct fs *fs, const struct lookup_result *seen, struct entry *entry)
{
    /* The kernel keeps renames out of the directory until it has the answer. */
    AUTO_NODE(made, fs, NULL);
    int r = nodes_learn(&fs->nodes, seen, LEARN_FOR_KERNEL | LEARN_RENAME_LOCKED, &made.node);
    if (r == 0)
        fill(fs, seen, made.node, entry);
    return r;
}

int lookup_refresh(struct fs *fs, struct place place, unsigned flags, struct node **node)
{
    if (!policy_permits(place.dir->state, ACTION_LIST))
        return -ENOENT;
    AUTO_CLOSE int dir = node_open_known(fs, place.dir, O_PATH | O_DIRECTORY, NULL);
    if (dir < 0)
        return dir;

    AUTO(lookup_close) struct lookup lookup = {place, dir, fs->is_local, -1, -1, {0}};
    LOCKED(&fs->rename_lock);
    int r = describe_and_learn(fs, &lookup, flags | LEARN_RENAME_LOCKED, node);
    if (r == 0)
        prepare(fs, &lookup, *node, false);
    else if (r == -ENOENT)
        nodes_note_absent(&fs->nodes, place.dir, place.name);
    return r;
}

int fs_lookup(struct request *request, struct place place, struct entry *entry)
{
    /* Unwatched, an absence is not cached at all: a file that the host has just made must open. */
    bool watched = node_has(place.dir, NODE_WATCHED);
    *entry = (struct entry){.lifetime = watched ? name_lifetime(request->fs, place.dir) : 0};
    if (!policy_permits(place.dir->state, ACTION_LIST))
        return 0;

    /* Checking a name that it has cached, the kernel takes ESTALE for an absence and asks again
     * without a new walk. That must not pass for the retry. */
    struct nodes *nodes = &request->fs->nodes;
    AUTO_NODE(known, request->fs, nodes_find(nodes, place.dir, place.name, false));
    rename_barrier_wait(request, known.node);
    request->sought = place.name;
    if (known.node && node_is_known_to_kernel(nodes, known.node) &&
        !retry_follows(request, known.node))
        request->checked = known.node;
    AUTO_CLOSE_AFTER_REPLY int dir = node_open_dir(request, place.dir);
    request->checked = NULL;
    if (dir < 0)
        return dir;
    int r = entry_find(request, place, dir, entry);
    if (r == 0 && node_is_dir(entry->node))
        rename_barrier_note_lookup(request, place.dir, entry->node);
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
