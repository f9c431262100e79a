#include "events/rename_barrier.h"

#include "events/fake_replies.h"
#include "notify/notify_kernel.h"
#include "wsfs/mutex.h"

/* A caller may hold a lock that the injector needs. */
#define MAX_WAIT (250 * MILLISECOND)
#define PAUSE MILLISECOND

struct rename_barrier {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    const struct node *_Atomic dir; /* the new parent, or NULL */
    bool is_contested;
    const struct node *_Atomic answered; /* the last moved directory; only ever compared */
};

int rename_barrier_create(struct fs *fs)
{
    fs->barrier = malloc(sizeof *fs->barrier);
    if (!fs->barrier)
        return -ENOMEM;
    *fs->barrier = (struct rename_barrier){.lock = PTHREAD_MUTEX_INITIALIZER,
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

void rename_barrier_begin(struct fs *fs, const struct node *moved, const struct node *parent)
{
    LOCKED(&fs->barrier->lock);
    fs->barrier->dir = parent;
    /* The kernel may have yet to act on an earlier answer. */
    if (node_has_kernel_parent(&fs->nodes, moved, parent))
        contest(fs);
}

void rename_barrier_end(struct fs *fs)
{
    LOCKED(&fs->barrier->lock);
    fs->barrier->dir = NULL;
    fs->barrier->is_contested = false;
    pthread_cond_broadcast(&fs->barrier->ended);
}

bool rename_barrier_leads_to(const struct fs *fs, const struct node *node)
{
    return fs->barrier && node && fs->barrier->dir == node;
}

static bool concerns(const struct request *request, const struct node *node)
{
    return rename_barrier_leads_to(request->fs, node) && !is_from_injector(request);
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

void rename_barrier_note_lookup(const struct request *request, const struct node *parent,
                                const struct node *found)
{
    struct rename_barrier *barrier = request->fs->barrier;
    if (!barrier || is_from_injector(request))
        return;
    if (barrier->dir != parent)
        pause_if_repeated(request, found);
    if (barrier->dir != parent)
        return;
    LOCKED(&barrier->lock);
    if (barrier->dir == parent)
        contest(request->fs);
}

void rename_barrier_wait(const struct request *request, const struct node *node)
{
    struct rename_barrier *barrier = request->fs->barrier;
    if (!concerns(request, node))
        return;
    AUTO_WAIT_PERMIT(permit, request->fs);
    struct timespec deadline = to_timespec(clock_now() + MAX_WAIT);
    LOCKED(&barrier->lock);
    if (permit.fs && barrier->dir == node && barrier->is_contested)
        (void)pthread_cond_clockwait(&barrier->ended, &barrier->lock, CLOCK_MONOTONIC, &deadline);
}
