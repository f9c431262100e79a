#include "cache/invalidator.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "cache/invalidate.h"
#include "cache/revalidate.h"
#include "events/event_queue.h"
#include "resolve/estale_retry.h"
#include "watch/fanotify.h"
#include "wsfs/mutex.h"

/* Events gather for this long after each batch. Most are the daemon's own, and waking for each
 * would slow the request that raised it. */
#define BATCH_TIME (2 * MILLISECOND)
/* An answer that was on its way can reach the kernel after the news that outdates it. So each
 * change is applied again, this long after the last request that was older than it. */
#define REPEAT_TIME (25 * MILLISECOND)
#define CHORE_TIME SECOND
#define NEVER INT64_MAX

struct keeper {
    pthread_mutex_t lock; /* for PENDING */
    struct changes pending;
    _Atomic uint64_t overflows;
    _Atomic uint64_t overflows_mended;
    _Atomic bool wants_sweep;
    _Atomic bool stopping;
    int wake;
    bool started;
    pthread_t thread;

    /* The thread's own. */
    struct changes to_repeat;
    int64_t refresh_again_at;
    int64_t chores_at;
    struct timespec complete_until; /* by the wall clock: no change before this was lost */
};

int keeper_create(struct fs *fs)
{
    struct keeper *keeper = fs->keeper = calloc(1, sizeof *keeper);
    if (!keeper)
        return -ENOMEM;
    pthread_mutex_init(&keeper->lock, NULL);
    keeper->refresh_again_at = NEVER;
    keeper->chores_at = NEVER;
    keeper->wake = or_errno(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (keeper->wake < 0)
        return keeper->wake;
    int r = changes_init(&keeper->pending, &fs->nodes);
    return r < 0 ? r : changes_init(&keeper->to_repeat, &fs->nodes);
}

void keeper_destroy(struct fs *fs)
{
    AUTO_FREE struct keeper *keeper = fs->keeper;
    if (!keeper)
        return;
    changes_free(&keeper->pending);
    changes_free(&keeper->to_repeat);
    close_fd(&keeper->wake);
}

void keeper_wake(struct fs *fs)
{
    (void)eventfd_write(fs->keeper->wake, 1);
}

void keeper_overflow(struct fs *fs)
{
    if (fs->keeper->overflows++ == fs->keeper->overflows_mended)
        keeper_wake(fs);
}

bool keeper_has_overflowed(const struct fs *fs)
{
    return fs->keeper->overflows != fs->keeper->overflows_mended;
}

void keeper_add(struct fs *fs, const struct change *change)
{
    LOCKED(&fs->keeper->lock);
    if (!fs->keeper->pending.first)
        keeper_wake(fs);
    if (!changes_add(&fs->keeper->pending, change))
        keeper_overflow(fs);
}

void keeper_drop_pages(struct fs *fs, struct node *node)
{
    node_clear(node, NODE_CURRENT);
    keeper_add(fs, &(struct change){.place = {node, ""}, .kinds = CHANGE_CONTENT | CHANGE_UNHEARD});
}

void keeper_sweep_soon(struct fs *fs)
{
    if (!atomic_exchange(&fs->keeper->wants_sweep, true))
        keeper_wake(fs);
}

static bool is_request_older(const struct fs *fs, int64_t time)
{
    for (size_t i = 0; i < REPORT_THREADS; i++) {
        int64_t started = fs->started[i];
        if (started != 0 && started <= time)
            return true;
    }
    return false;
}

/* Applies CHANGE, and has it repeated unless this is its last pass. */
static void apply(struct fs *fs, const struct change *change, int64_t heard_at)
{
    bool is_clear = !is_request_older(fs, heard_at);
    refresh_change(fs, change);
    if (change->is_last_pass)
        return;

    struct change *again = changes_add(&fs->keeper->to_repeat, change);
    if (!again) {
        keeper_overflow(fs);
        return;
    }
    /* One that merges with an earlier change keeps its turn, which now comes too soon to be last.
     */
    again->is_last_pass = is_clear && again->applied_at == 0;
    if (again->applied_at == 0)
        again->applied_at = clock_now();
    if (again->heard_at < heard_at)
        again->heard_at = heard_at;
}

static struct change *take_pending(struct keeper *keeper)
{
    LOCKED(&keeper->lock);
    return changes_take(&keeper->pending);
}

static bool apply_pending(struct fs *fs)
{
    bool any = false;
    for (struct change *change; !fs->keeper->stopping && (change = take_pending(fs->keeper));) {
        apply(fs, change, clock_now());
        replay_add(fs, change);
        change_free(&fs->nodes, change);
        any = true;
    }
    return any;
}

static int64_t next_repeat(const struct keeper *keeper)
{
    return keeper->to_repeat.first ? keeper->to_repeat.first->applied_at + REPEAT_TIME : NEVER;
}

static void repeat_due(struct fs *fs, int64_t now)
{
    while (!fs->keeper->stopping && next_repeat(fs->keeper) <= now) {
        struct change *change = changes_take(&fs->keeper->to_repeat);
        apply(fs, change, change->heard_at);
        change_free(&fs->nodes, change);
    }
}

static void mend_overflow(struct fs *fs, int64_t now)
{
    struct keeper *keeper = fs->keeper;
    uint64_t overflows = keeper->overflows;
    bool is_new = overflows != keeper->overflows_mended;
    if (!is_new && now < keeper->refresh_again_at)
        return;

    bool is_clear = !is_request_older(fs, now);
    bool done = refresh_everything(fs) == 0;
    if (done)
        keeper->overflows_mended = overflows;
    if (done && is_new) {
        fs->report->watch_overflows++;
        replay_catch_up(fs, keeper->complete_until);
    }
    keeper->refresh_again_at = is_new || !is_clear || !done ? clock_now() + REPEAT_TIME : NEVER;
}

static void do_chores(struct fs *fs, int64_t now)
{
    struct keeper *keeper = fs->keeper;
    bool holds = retries_expire(fs);
    if (now >= keeper->chores_at) {
        keeper->chores_at = NEVER;
        if (atomic_exchange(&keeper->wants_sweep, false) && pages_sweep(fs))
            keeper->wants_sweep = true;
    }
    if (keeper->chores_at == NEVER && (holds || keeper->wants_sweep))
        keeper->chores_at = now + CHORE_TIME;
}

static int64_t earliest(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static void sleep_until_needed(struct fs *fs)
{
    const struct keeper *keeper = fs->keeper;
    int64_t due =
        earliest(next_repeat(keeper), earliest(keeper->refresh_again_at, keeper->chores_at));
    int64_t left = due - clock_now();
    struct timespec timeout = to_timespec(left > 0 ? left : 0);
    struct pollfd sources[] = {{keeper->wake, POLLIN, 0}, {watch_fd(fs), POLLIN, 0}};
    (void)ppoll(sources, ARRAY_SIZE(sources), due == NEVER ? NULL : &timeout, NULL);
}

static void *run(void *argument)
{
    struct fs *fs = argument;
    struct keeper *keeper = fs->keeper;
    clock_gettime(CLOCK_REALTIME_COARSE, &keeper->complete_until);
    while (!keeper->stopping) {
        struct timespec began;
        clock_gettime(CLOCK_REALTIME_COARSE, &began);
        int events = watch_drain(fs);
        eventfd_t unused;
        (void)eventfd_read(keeper->wake, &unused);

        bool applied = apply_pending(fs);
        int64_t now = clock_now();
        repeat_due(fs, now);
        mend_overflow(fs, now);
        do_chores(fs, now);
        if (events >= 0 && !keeper_has_overflowed(fs))
            keeper->complete_until = began;

        if (events > 0 && !applied)
            nanosleep(&(struct timespec){.tv_nsec = BATCH_TIME}, NULL);
        else if (!keeper->stopping)
            sleep_until_needed(fs);
    }
    return NULL;
}

int keeper_start(struct fs *fs)
{
    int r = -pthread_create(&fs->keeper->thread, NULL, run, fs);
    fs->keeper->started = r == 0;
    return r;
}

void keeper_stop(struct fs *fs)
{
    fs->keeper->stopping = true;
    keeper_wake(fs);
    if (fs->keeper->started)
        pthread_join(fs->keeper->thread, NULL);
    fs->keeper->started = false;
}
