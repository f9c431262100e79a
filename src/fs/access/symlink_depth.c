#include "access/symlink_depth.h"

#include <stdio.h>

#include "notify/notify_kernel.h"
#include "wsfs/cleanup.h"

#define MAX_WAITS 8

/* The last rename between two directories. Until the kernel has applied it, a walk may take either
 * way up. The kernel runs such renames one at a time, so there is never a second. */
struct last_move {
    uint64_t serial;
    struct node *moved[2];      /* each a directory or NULL; referenced */
    struct node *old_parent[2]; /* referenced */
    char old_name[NAME_MAX + 1];
};

int symlink_depth_create(struct fs *fs)
{
    fs->last_move = calloc(1, sizeof *fs->last_move);
    return fs->last_move ? 0 : -ENOMEM;
}

static void forget_move(struct fs *fs)
{
    for (size_t i = 0; i < 2; i++) {
        node_unref(&fs->nodes, take_pointer(&fs->last_move->moved[i]));
        node_unref(&fs->nodes, take_pointer(&fs->last_move->old_parent[i]));
    }
    fs->last_move->serial++;
}

void symlink_depth_destroy(struct fs *fs)
{
    free(fs->last_move);
}

/* Where ".." leads from DIR: after the last move, or with BEFORE, before it. */
static struct node *parent_of(const struct node *dir, const struct last_move *before)
{
    for (size_t i = 0; before && i < 2; i++)
        if (before->moved[i] == dir)
            return before->old_parent[i];
    return dir->dir->kernel_parent;
}

/* The other place to which ".." may lead from DIR, or NULL. */
static struct node *old_parent_of(const struct node *dir)
{
    struct node *former = dir->dir->old_kernel_parent;
    return former && former->lookups > 0 ? former : NULL;
}

/* Follows no second doubt: such a directory is taken to lie in the root. */
static bool fits_from_old_parent(const struct node *dir, unsigned steps,
                                 const struct last_move *before)
{
    for (; dir && steps > 0; steps--, dir = parent_of(dir, before))
        if (steps > 1 && old_parent_of(dir))
            return false;
    return dir != NULL;
}

static bool fits(const struct node *dir, unsigned steps, const struct last_move *before)
{
    for (; dir && steps > 0; steps--, dir = parent_of(dir, before))
        if (old_parent_of(dir) && !fits_from_old_parent(old_parent_of(dir), steps - 1, before))
            return false;
    return dir != NULL;
}

static void mark_way(struct node *dir, unsigned steps, const struct last_move *before)
{
    for (; dir && steps > 0; steps--, dir = parent_of(dir, before))
        if (dir->dir->dotdot_steps < steps)
            dir->dir->dotdot_steps = steps;
}

static void mark(struct node *dir, unsigned steps, const struct last_move *before)
{
    mark_way(dir, steps, before);
    for (; dir && steps > 0; steps--, dir = parent_of(dir, before))
        mark_way(old_parent_of(dir), steps - 1, before);
}

bool symlink_depth_fits(struct fs *fs, struct node *dir, unsigned steps)
{
    LOCKED_IN_ORDER(&fs->nodes.lock);
    return fits(dir, steps, NULL);
}

/* No walk can be in a directory that the kernel has forgotten. */
static bool fits_everywhere(const struct node *link, unsigned steps, const struct last_move *before)
{
    for (const struct name *name = link->names; name; name = name->next)
        if (name->parent->lookups > 0 && !fits(name->parent, steps, before))
            return false;
    return true;
}

/* Returns 1 having marked the way, 0, or -EAGAIN where only the place before a move is too high. */
static int judge(struct fs *fs, const struct node *link, unsigned steps)
{
    LOCKED_IN_ORDER(&fs->nodes.lock);
    if (!fits_everywhere(link, steps, NULL))
        return 0;
    if (!fits_everywhere(link, steps, fs->last_move))
        return -EAGAIN;
    for (const struct name *name = link->names; name; name = name->next) {
        mark(name->parent, steps, NULL);
        mark(name->parent, steps, fs->last_move);
    }
    return 1;
}

/* A rename keeps its old directory locked until the kernel has applied it, and expiring an entry
 * waits for that lock. Lets go of the rename lock meanwhile. */
static void wait_for_move(struct fs *fs)
{
    struct last_move move = *fs->last_move;
    AUTO_NODE(parent, fs, node_ref(&fs->nodes, move.old_parent[0]));
    ordered_mutex_unlock(&fs->rename_lock);
    notify_expire_entry(fs, (struct place){parent.node, move.old_name});
    ordered_mutex_lock(&fs->rename_lock);
    if (fs->last_move->serial == move.serial)
        forget_move(fs);
}

bool symlink_depth_reserve(struct fs *fs, const struct node *link, unsigned steps)
{
    LOCKED_IN_ORDER(&fs->rename_lock);
    int r = judge(fs, link, steps);
    for (int i = 0; r == -EAGAIN && i < MAX_WAITS; i++) {
        AUTO_WAIT_PERMIT(permit, fs);
        if (!permit.fs)
            break;
        wait_for_move(fs);
        r = judge(fs, link, steps);
    }
    return r > 0;
}

bool symlink_depth_allows_move(struct fs *fs, const struct node *dir, struct node *parent)
{
    LOCKED_IN_ORDER(&fs->nodes.lock);
    return dir->dir->dotdot_steps == 0 || fits(parent, dir->dir->dotdot_steps - 1, NULL);
}

static void note_one(struct fs *fs, size_t slot, struct node *node, struct node *old_parent,
                     struct node *new_parent)
{
    fs->last_move->old_parent[slot] = node_ref(&fs->nodes, old_parent);
    if (!node || !node_is_dir(node))
        return;
    fs->last_move->moved[slot] = node_ref(&fs->nodes, node);

    LOCKED_IN_ORDER(&fs->nodes.lock);
    if (node->dir->dotdot_steps > 0)
        mark(new_parent, node->dir->dotdot_steps - 1, NULL);
}

void symlink_depth_note_move(struct fs *fs, struct place from, struct node *moved, struct node *to,
                             struct node *exchanged)
{
    forget_move(fs);
    note_one(fs, 0, moved, from.dir, to);
    note_one(fs, 1, exchanged, to, from.dir);
    (void)snprintf(fs->last_move->old_name, sizeof fs->last_move->old_name, "%s", from.name);
}
