#include "events/rename_barrier.h"

#include "events/fake_replies.h"
#include "notify/notify_kernel.h"
#include "wsfs/mutex.h"

/* A caller may hold a lock that the herald needs. */
#define MAX_WAIT (250 * MILLISECOND)
#define PAUSE MILLISECOND

struct crossing {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    const struct node *_Atomic dir; /* the new parent, or NULL */
    bool is_contested;
    const struct node *_Atomic answered; /* the last moved directory; only ever compared */
};

int crossing_create(struct fs *fs)
{
    fs->crossing = malloc(sizeof *fs->crossing);
    if (!fs->crossing)
        return -ENOMEM;
    *fs->crossing =
        (struct crossing){.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
    return 0;
}

void crossing_destroy(struct fs *fs)
{
    free(fs->crossing);
}

static void contest(struct fs *fs)
{
    fs->crossing->is_contested = true;
    /* A retry that starts in the parent then has to ask for them. */
    kernel_drop_attributes(fs, fs->crossing->dir);
}

void crossing_begin(struct fs *fs, const struct node *moved, const struct node *parent)
{
    LOCKED(&fs->crossing->lock);
    fs->crossing->dir = parent;
    /* The kernel may have yet to act on an earlier answer. */
    if (node_is_shown_in(&fs->nodes, moved, parent))
        contest(fs);
}

void crossing_end(struct fs *fs)
{
    LOCKED(&fs->crossing->lock);
    fs->crossing->dir = NULL;
    fs->crossing->is_contested = false;
    pthread_cond_broadcast(&fs->crossing->ended);
}

bool crossing_leads_to(const struct fs *fs, const struct node *node)
{
    return fs->crossing && node && fs->crossing->dir == node;
}

static bool concerns(const struct request *request, const struct node *node)
{
    return crossing_leads_to(request->fs, node) && !charade_is_for(request);
}

/* Whoever holds the old parent's lock may be waiting for the processor that the caller spins on. */
static void pause_if_repeated(const struct request *request, const struct node *found)
{
    struct fs *fs = request->fs;
    if (!node_may_lag(&fs->nodes, found, clock_now() - MAX_WAIT) ||
        atomic_exchange(&fs->crossing->answered, found) != found)
        return;
    AUTO_PERMIT(permit, fs);
    if (permit.fs)
        (void)nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
}

void crossing_note_lookup(const struct request *request, const struct node *parent,
                          const struct node *found)
{
    struct crossing *crossing = request->fs->crossing;
    if (!crossing || charade_is_for(request))
        return;
    if (crossing->dir != parent)
        pause_if_repeated(request, found);
    if (crossing->dir != parent)
        return;
    LOCKED(&crossing->lock);
    if (crossing->dir == parent)
        contest(request->fs);
}

void crossing_yield(const struct request *request, const struct node *node)
{
    struct crossing *crossing = request->fs->crossing;
    if (!concerns(request, node))
        return;
    AUTO_PERMIT(permit, request->fs);
    struct timespec deadline = to_timespec(clock_now() + MAX_WAIT);
    LOCKED(&crossing->lock);
    if (permit.fs && crossing->dir == node && crossing->is_contested)
        (void)pthread_cond_clockwait(&crossing->ended, &crossing->lock, CLOCK_MONOTONIC, &deadline);
}
