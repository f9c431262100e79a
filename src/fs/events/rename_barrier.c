#include "events/rename_barrier.h"

#include "notify/notify_kernel.h"
#include "ops/attributes.h"
#include "ops/lookup.h"

/* A caller may hold a lock that the injector needs. */
#define MAX_WAIT (250 * MILLISECOND)
#define PAUSE MILLISECOND

struct rename_barrier {
    struct ordered_mutex lock;
    pthread_cond_t ended;
    struct node *_Atomic dir; /* the new parent, or NULL */
    bool is_contested;
    const struct node *_Atomic answered; /* the last moved directory; only ever compared */
};

int rename_barrier_create(struct fs *fs)
{
    fs->barrier = malloc(sizeof *fs->barrier);
    if (!fs->barrier)
        return -ENOMEM;
    *fs->barrier = (struct rename_barrier){.lock = ORDERED_MUTEX(RANK_RENAME_BARRIER),
                                           .ended = PTHREAD_COND_INITIALIZER};
    return 0;
}

void rename_barrier_destroy(struct fs *fs)
{
    free(fs->barrier);
}

static void contest(struct fs *fs)
{
    fs->barrier->is_contested = true;
    /* A retry that starts in the parent then has to ask for them. */
    notify_drop_attributes(fs, fs->barrier->dir);
}

void rename_barrier_begin(struct fs *fs, const struct node *moved, struct node *parent)
{
    LOCKED_IN_ORDER(&fs->barrier->lock);
    node_set(parent, NODE_UNCACHED);
    fs->barrier->dir = parent;
    /* The kernel may have yet to act on an earlier answer. */
    if (node_has_kernel_parent(&fs->nodes, moved, parent))
        contest(fs);
}

void rename_barrier_end(struct fs *fs)
{
    LOCKED_IN_ORDER(&fs->barrier->lock);
    if (fs->barrier->dir)
        node_clear(fs->barrier->dir, NODE_UNCACHED);
    fs->barrier->dir = NULL;
    fs->barrier->is_contested = false;
    pthread_cond_broadcast(&fs->barrier->ended);
}

/* Whoever holds the old parent's lock may be waiting for the processor that the caller spins on. */
static void pause_if_repeated(const struct request *request, const struct node *found)
{
    struct fs *fs = request->fs;
    if (!node_may_lag(&fs->nodes, found, clock_now() - MAX_WAIT) ||
        atomic_exchange(&fs->barrier->answered, found) != found)
        return;
    AUTO_WAIT_PERMIT(permit, fs);
    if (permit.fs)
        (void)nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
}

/* The lookup in PARENT is about to be answered with the directory FOUND. */
static void note_lookup(const struct request *request, const struct node *parent,
                        const struct node *found)
{
    struct rename_barrier *barrier = request->fs->barrier;
    if (barrier->dir != parent)
        pause_if_repeated(request, found);
    if (barrier->dir != parent)
        return;
    LOCKED_IN_ORDER(&barrier->lock);
    if (barrier->dir == parent)
        contest(request->fs);
}

/* Waits if a retry may be on its way through NODE, which may be NULL. */
static void wait_at(const struct request *request, const struct node *node)
{
    struct rename_barrier *barrier = request->fs->barrier;
    if (!node || barrier->dir != node)
        return;
    AUTO_WAIT_PERMIT(permit, request->fs);
    struct timespec deadline = to_timespec(clock_now() + MAX_WAIT);
    LOCKED_IN_ORDER(&barrier->lock);
    if (permit.fs && barrier->dir == node && barrier->is_contested)
        (void)pthread_cond_clockwait(&barrier->ended, &barrier->lock.mutex, CLOCK_MONOTONIC,
                                     &deadline);
}

int rename_barrier_lookup(struct request *request, struct place place, struct entry *entry)
{
    struct fs *fs = request->fs;
    if (!fs->barrier)
        return fs_lookup(request, place, entry);
    if (fs->barrier->dir) {
        AUTO_NODE(known, fs, nodes_find(&fs->nodes, place.dir, place.name, false));
        wait_at(request, known.node);
    }
    int r = fs_lookup(request, place, entry);
    if (r == 0 && entry->node && node_is_dir(entry->node))
        note_lookup(request, place.dir, entry->node);
    return r;
}

int rename_barrier_getattr(struct request *request, struct node *node, const struct handle *handle,
                           struct attributes *attributes)
{
    if (request->fs->barrier)
        wait_at(request, node);
    return fs_getattr(request, node, handle, attributes);
}
