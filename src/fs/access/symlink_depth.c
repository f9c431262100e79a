#include "access/symlink_depth.h"

#include <stdio.h>

#include "notify/notify_kernel.h"
#include "wsfs/mutex.h"

#define MAX_WAITS 8

/* The last rename between two directories. Until the kernel has applied it, a walk may take either
 * way up. The kernel runs such renames one at a time, so there is never a second. */
struct climbs {
    uint64_t serial;
    struct node *moved[2];      /* each a directory or NULL; referenced */
    struct node *old_parent[2]; /* referenced */
    char old_name[NAME_MAX + 1];
};

int climbs_create(struct fs *fs)
{
    fs->climbs = calloc(1, sizeof *fs->climbs);
    return fs->climbs ? 0 : -ENOMEM;
}

static void forget_move(struct fs *fs)
{
    for (size_t i = 0; i < 2; i++) {
        node_unref(&fs->nodes, take_pointer(&fs->climbs->moved[i]));
        node_unref(&fs->nodes, take_pointer(&fs->climbs->old_parent[i]));
    }
    fs->climbs->serial++;
}

void climbs_destroy(struct fs *fs)
{
    free(fs->climbs);
}

/* Where ".." leads from DIR: after the last move, or with BEFORE, before it. */
static struct node *parent_of(const struct node *dir, const struct climbs *before)
{
    for (size_t i = 0; before && i < 2; i++)
        if (before->moved[i] == dir)
            return before->old_parent[i];
    return dir->dir->shown;
}

/* The other place to which ".." may lead from DIR, or NULL. */
static struct node *former_of(const struct node *dir)
{
    struct node *former = dir->dir->former;
    return former && former->lookups > 0 ? former : NULL;
}

/* Follows no second doubt: such a directory is taken to lie in the root. */
static bool fits_former(const struct node *dir, unsigned steps, const struct climbs *before)
{
    for (; dir && steps > 0; steps--, dir = parent_of(dir, before))
        if (steps > 1 && former_of(dir))
            return false;
    return dir != NULL;
}

static bool fits(const struct node *dir, unsigned steps, const struct climbs *before)
{
    for (; dir && steps > 0; steps--, dir = parent_of(dir, before))
        if (former_of(dir) && !fits_former(former_of(dir), steps - 1, before))
            return false;
    return dir != NULL;
}

static void mark_way(struct node *dir, unsigned steps, const struct climbs *before)
{
    for (; dir && steps > 0; steps--, dir = parent_of(dir, before))
        if (dir->dir->climb < steps)
            dir->dir->climb = steps;
}

static void mark(struct node *dir, unsigned steps, const struct climbs *before)
{
    mark_way(dir, steps, before);
    for (; dir && steps > 0; steps--, dir = parent_of(dir, before))
        mark_way(former_of(dir), steps - 1, before);
}

bool climb_fits(struct fs *fs, struct node *dir, unsigned steps)
{
    LOCKED(&fs->nodes.lock);
    return fits(dir, steps, NULL);
}

/* No walk can be in a directory that the kernel has forgotten. */
static bool fits_everywhere(const struct node *link, unsigned steps, const struct climbs *before)
{
    for (const struct name *name = link->names; name; name = name->next)
        if (name->parent->lookups > 0 && !fits(name->parent, steps, before))
            return false;
    return true;
}

/* Returns 1 having marked the way, 0, or -EAGAIN where only the place before a move is too high. */
static int judge(struct fs *fs, const struct node *link, unsigned steps)
{
    LOCKED(&fs->nodes.lock);
    if (!fits_everywhere(link, steps, NULL))
        return 0;
    if (!fits_everywhere(link, steps, fs->climbs))
        return -EAGAIN;
    for (const struct name *name = link->names; name; name = name->next) {
        mark(name->parent, steps, NULL);
        mark(name->parent, steps, fs->climbs);
    }
    return 1;
}

/* A rename keeps its old directory locked until the kernel has applied it, and expiring an entry
 * waits for that lock. Lets go of the rename lock meanwhile. */
static void wait_for_move(struct fs *fs)
{
    struct climbs move = *fs->climbs;
    AUTO_NODE(parent, fs, node_ref(&fs->nodes, move.old_parent[0]));
    pthread_mutex_unlock(&fs->rename_lock);
    kernel_expire_entry(fs, (struct place){parent.node, move.old_name});
    pthread_mutex_lock(&fs->rename_lock);
    if (fs->climbs->serial == move.serial)
        forget_move(fs);
}

bool climb_begin(struct fs *fs, const struct node *link, unsigned steps)
{
    LOCKED(&fs->rename_lock);
    int r = judge(fs, link, steps);
    for (int i = 0; r == -EAGAIN && i < MAX_WAITS; i++) {
        AUTO_PERMIT(permit, fs);
        if (!permit.fs)
            break;
        wait_for_move(fs);
        r = judge(fs, link, steps);
    }
    return r > 0;
}

bool climb_allows_move(struct fs *fs, const struct node *dir, struct node *parent)
{
    LOCKED(&fs->nodes.lock);
    return dir->dir->climb == 0 || fits(parent, dir->dir->climb - 1, NULL);
}

static void note_one(struct fs *fs, size_t slot, struct node *node, struct node *old_parent,
                     struct node *new_parent)
{
    fs->climbs->old_parent[slot] = node_ref(&fs->nodes, old_parent);
    if (!node || !node_is_dir(node))
        return;
    fs->climbs->moved[slot] = node_ref(&fs->nodes, node);

    LOCKED(&fs->nodes.lock);
    if (node->dir->climb > 0)
        mark(new_parent, node->dir->climb - 1, NULL);
}

void climb_note_move(struct fs *fs, struct place from, struct node *moved, struct node *to,
                     struct node *exchanged)
{
    forget_move(fs);
    note_one(fs, 0, moved, from.dir, to);
    note_one(fs, 1, exchanged, to, from.dir);
    (void)snprintf(fs->climbs->old_name, sizeof fs->climbs->old_name, "%s", from.name);
}
