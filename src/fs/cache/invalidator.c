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
#define TIMER_PERIOD SECOND
#define NEVER INT64_MAX

struct invalidator {
    pthread_mutex_t lock; /* for PENDING */
    struct host_changes pending;
    _Atomic uint64_t overflows;
    _Atomic uint64_t overflows_handled;
    _Atomic bool wants_sweep;
    _Atomic bool stopping;
    int wake;
    bool started;
    pthread_t thread;

    /* The thread's own. */
    struct host_changes to_repeat;
    int64_t refresh_again_at;
    int64_t timers_at;
    struct timespec complete_until; /* by the wall clock: no change before this was lost */
};

int invalidator_create(struct fs *fs)
{
    struct invalidator *invalidator = fs->invalidator = calloc(1, sizeof *invalidator);
    if (!invalidator)
        return -ENOMEM;
    pthread_mutex_init(&invalidator->lock, NULL);
    invalidator->refresh_again_at = NEVER;
    invalidator->timers_at = NEVER;
    invalidator->wake = or_errno(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (invalidator->wake < 0)
        return invalidator->wake;
    int r = host_changes_init(&invalidator->pending, &fs->nodes);
    return r < 0 ? r : host_changes_init(&invalidator->to_repeat, &fs->nodes);
}

void invalidator_destroy(struct fs *fs)
{
    AUTO_FREE struct invalidator *invalidator = fs->invalidator;
    if (!invalidator)
        return;
    host_changes_free(&invalidator->pending);
    host_changes_free(&invalidator->to_repeat);
    close_fd(&invalidator->wake);
}

void invalidation_queue_wake(struct fs *fs)
{
    (void)eventfd_write(fs->invalidator->wake, 1);
}

void invalidation_queue_overflow(struct fs *fs)
{
    if (fs->invalidator->overflows++ == fs->invalidator->overflows_handled)
        invalidation_queue_wake(fs);
}

bool invalidation_queue_has_overflowed(const struct fs *fs)
{
    return fs->invalidator->overflows != fs->invalidator->overflows_handled;
}

void invalidation_queue_add(struct fs *fs, const struct host_change *change)
{
    LOCKED(&fs->invalidator->lock);
    if (!fs->invalidator->pending.first)
        invalidation_queue_wake(fs);
    if (!host_changes_add(&fs->invalidator->pending, change))
        invalidation_queue_overflow(fs);
}

void invalidation_queue_pages(struct fs *fs, struct node *node)
{
    node_clear(node, NODE_CURRENT);
    invalidation_queue_add(
        fs, &(struct host_change){.place = {node, ""}, .kinds = HOST_CONTENT | HOST_NO_EVENT});
}

void invalidation_queue_sweep(struct fs *fs)
{
    if (!atomic_exchange(&fs->invalidator->wants_sweep, true))
        invalidation_queue_wake(fs);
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
static void apply(struct fs *fs, const struct host_change *change, int64_t noticed_at)
{
    bool is_clear = !is_request_older(fs, noticed_at);
    invalidate_change(fs, change);
    if (change->is_last_pass)
        return;

    struct host_change *again = host_changes_add(&fs->invalidator->to_repeat, change);
    if (!again) {
        invalidation_queue_overflow(fs);
        return;
    }
    /* One that merges with an earlier change keeps its turn, which now comes too soon to be last.
     */
    again->is_last_pass = is_clear && again->applied_at == 0;
    if (again->applied_at == 0)
        again->applied_at = clock_now();
    if (again->noticed_at < noticed_at)
        again->noticed_at = noticed_at;
}

static struct host_change *take_pending(struct invalidator *invalidator)
{
    LOCKED(&invalidator->lock);
    return host_changes_take(&invalidator->pending);
}

static bool apply_pending(struct fs *fs)
{
    bool any = false;
    for (struct host_change *change;
         !fs->invalidator->stopping && (change = take_pending(fs->invalidator));) {
        apply(fs, change, clock_now());
        event_queue_add(fs, change);
        host_change_free(&fs->nodes, change);
        any = true;
    }
    return any;
}

static int64_t next_repeat(const struct invalidator *invalidator)
{
    return invalidator->to_repeat.first ? invalidator->to_repeat.first->applied_at + REPEAT_TIME
                                        : NEVER;
}

static void repeat_due(struct fs *fs, int64_t now)
{
    while (!fs->invalidator->stopping && next_repeat(fs->invalidator) <= now) {
        struct host_change *change = host_changes_take(&fs->invalidator->to_repeat);
        apply(fs, change, change->noticed_at);
        host_change_free(&fs->nodes, change);
    }
}

static void handle_overflow(struct fs *fs, int64_t now)
{
    struct invalidator *invalidator = fs->invalidator;
    uint64_t overflows = invalidator->overflows;
    bool is_new = overflows != invalidator->overflows_handled;
    if (!is_new && now < invalidator->refresh_again_at)
        return;

    bool is_clear = !is_request_older(fs, now);
    bool done = invalidate_everything(fs) == 0;
    if (done)
        invalidator->overflows_handled = overflows;
    if (done && is_new) {
        fs->report->watch_overflows++;
        event_queue_catch_up(fs, invalidator->complete_until);
    }
    invalidator->refresh_again_at =
        is_new || !is_clear || !done ? clock_now() + REPEAT_TIME : NEVER;
}

static void run_timers(struct fs *fs, int64_t now)
{
    struct invalidator *invalidator = fs->invalidator;
    bool holds = retries_expire(fs);
    if (now >= invalidator->timers_at) {
        invalidator->timers_at = NEVER;
        if (atomic_exchange(&invalidator->wants_sweep, false) && pages_sweep(fs))
            invalidator->wants_sweep = true;
    }
    if (invalidator->timers_at == NEVER && (holds || invalidator->wants_sweep))
        invalidator->timers_at = now + TIMER_PERIOD;
}

static int64_t earliest(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static void sleep_until_needed(struct fs *fs)
{
    const struct invalidator *invalidator = fs->invalidator;
    int64_t due = earliest(next_repeat(invalidator),
                           earliest(invalidator->refresh_again_at, invalidator->timers_at));
    int64_t left = due - clock_now();
    struct timespec timeout = to_timespec(left > 0 ? left : 0);
    struct pollfd sources[] = {{invalidator->wake, POLLIN, 0}, {watch_fd(fs), POLLIN, 0}};
    (void)ppoll(sources, ARRAY_SIZE(sources), due == NEVER ? NULL : &timeout, NULL);
}

static void *run(void *argument)
{
    struct fs *fs = argument;
    struct invalidator *invalidator = fs->invalidator;
    clock_gettime(CLOCK_REALTIME_COARSE, &invalidator->complete_until);
    while (!invalidator->stopping) {
        struct timespec began;
        clock_gettime(CLOCK_REALTIME_COARSE, &began);
        int events = watch_drain(fs);
        eventfd_t unused;
        (void)eventfd_read(invalidator->wake, &unused);

        bool applied = apply_pending(fs);
        int64_t now = clock_now();
        repeat_due(fs, now);
        handle_overflow(fs, now);
        run_timers(fs, now);
        if (events >= 0 && !invalidation_queue_has_overflowed(fs))
            invalidator->complete_until = began;

        if (events > 0 && !applied)
            nanosleep(&(struct timespec){.tv_nsec = BATCH_TIME}, NULL);
        else if (!invalidator->stopping)
            sleep_until_needed(fs);
    }
    return NULL;
}

int invalidator_start(struct fs *fs)
{
    int r = -pthread_create(&fs->invalidator->thread, NULL, run, fs);
    fs->invalidator->started = r == 0;
    return r;
}

void invalidator_stop(struct fs *fs)
{
    fs->invalidator->stopping = true;
    invalidation_queue_wake(fs);
    if (fs->invalidator->started)
        pthread_join(fs->invalidator->thread, NULL);
    fs->invalidator->started = false;
}
