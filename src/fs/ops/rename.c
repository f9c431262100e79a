#include <stdio.h>

#include "access/policy_check.h"
#include "access/symlink_depth.h"
#include "ops/namespace.h"
#include "resolve/estale_retry.h"
#include "resolve/lookup_name.h"
#include "resolve/resolve_node.h"
#include "wsfs/mutex.h"

/* One of a rename's two names. */
struct side {
    struct place place;
    int dir;
    bool exists;
    struct lookup_result seen;
    struct node_reference moving;   /* what leaves this name for the other */
    const struct rule_state *state; /* the state that it will have there */
};

static void side_close(struct side *side)
{
    close_fd(&side->dir);
    release_node(&side->moving);
}

static int describe(struct fs *fs, struct side *side)
{
    int r = lookup_stat(fs, side->place, side->dir, &side->seen);
    side->exists = r == 0;
    if (r == -EXDEV)
        return -EBUSY;
    return r == -ENOENT ? 0 : r;
}

/* The kernel moves whatever it has cached under the name, so that must be the file that is judged
 * and moved here. Otherwise the two would disagree on how deep a directory or a link lies. */
static int identify(const struct request *request, struct side *side)
{
    struct nodes *nodes = &request->fs->nodes;
    struct node *node = nodes_find(nodes, side->place.dir, side->place.name, false);
    side->moving.node = node;
    if (node && node_is(node, &side->seen.stat) &&
        node_has_kernel_parent(nodes, node, side->place.dir))
        return 0;
    return retry_begin(request, node);
}

static int check_move(const struct request *request, struct side *from, const struct side *to)
{
    if (!from->exists)
        return -ENOENT;
    mode_t mode = from->seen.stat.st.st_mode;
    int r = policy_check_name(request, from->place, from->seen.state, ACTION_SEE);
    if (r == 0)
        r = policy_check_name(request, from->place, from->seen.state, ACTION_REMOVE);
    if (r == 0 && to->exists)
        r = policy_check_name(request, to->place, to->seen.state, ACTION_REPLACE);
    if (r == 0)
        r = policy_check_new_name(request, to->place, mode, &from->state);
    if (r == 0 && S_ISDIR(mode))
        r = policy_check_move(request, from->place, from->seen.state, from->state);
    if (r == 0)
        r = identify(request, from);
    if (r == 0 && S_ISDIR(mode) &&
        !symlink_depth_allows_move(request->fs, from->moving.node, to->place.dir))
        r = policy_deny(request, from->place, EXDEV, SETTING_SYMLINKS,
                        "a symlink below it would climb out of the workspace from the new place");
    return r;
}

static int recheck_sticky(const struct request *request, const struct side *from,
                          const struct side *to)
{
    int r = namespace_recheck_sticky(request, from->place, from->dir, to->place.dir);
    return r < 0 ? r : namespace_recheck_sticky(request, to->place, to->dir, from->place.dir);
}

static void record(struct fs *fs, const struct side *from, const struct side *to)
{
    struct lookup_result arrived = {
        .parent = to->place.dir, .name = to->place.name, .state = from->state};
    node_set(from->moving.node, NODE_TOUCHED);
    node_move(&fs->nodes, from->moving.node, from->place.dir, from->place.name, &arrived);
}

static int rename_locked(const struct request *request, struct side *from, struct side *to,
                         unsigned flags)
{
    struct fs *fs = request->fs;
    bool exchange = flags & RENAME_EXCHANGE;
    int r = describe(fs, from);
    if (r == 0)
        r = describe(fs, to);
    if (r == 0)
        r = check_move(request, from, to);
    if (r == 0 && exchange)
        r = check_move(request, to, from);
    if (r == 0)
        r = recheck_sticky(request, from, to);
    if (r == 0)
        r = jail_rename(from->dir, from->place.name, to->dir, to->place.name, flags);
    if (r != 0)
        return r;

    retry_end(request);
    if (!exchange)
        nodes_remove(&fs->nodes, to->place.dir, to->place.name);
    record(fs, from, to);
    if (exchange)
        record(fs, to, from);
    if (from->place.dir != to->place.dir)
        symlink_depth_note_move(fs, from->place, from->moving.node, to->place.dir, to->moving.node);
    return 0;
}

int fs_rename(struct request *request, struct place from, struct place to, unsigned flags)
{
    struct fs *fs = request->fs;
    /* RENAME_WHITEOUT would leave a device node behind. */
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return -EINVAL;

    AUTO(side_close) struct side source = {.place = from, .dir = -1, .moving = {&fs->nodes, NULL}};
    AUTO(side_close) struct side target = {.place = to, .dir = -1, .moving = {&fs->nodes, NULL}};
    source.dir = node_open_dir(request, from.dir);
    if (source.dir < 0)
        return source.dir;
    target.dir = node_open_dir(request, to.dir);
    if (target.dir < 0)
        return target.dir;

    LOCKED(&fs->rename_lock);
    return rename_locked(request, &source, &target, flags);
}
