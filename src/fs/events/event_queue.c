#include "events/event_queue.h"

#include <sys/eventfd.h>

#include "events/fake_replies.h"
#include "events/rename_barrier.h"
#include "events/translate.h"
#include "files/dir_reader.h"
#include "resolve/resolve_node.h"
#include "wsfs/mutex.h"

#define NOTHING_MISSED INT64_MAX
/* How long before it reaches the queue a change may have happened. */
#define MAX_DELAY SECOND

struct replay {
    struct stage stage;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct changes queue;
    int64_t missed_since; /* by the wall clock */
    bool stopping;
};

int replay_create(struct fs *fs, int channel, pid_t herald)
{
    if (herald == 0)
        return 0;
    if (!fs->watch) {
        fs->report->events = EVENTS_NO_WATCHER;
        return 0;
    }

    struct replay *replay = fs->replay = malloc(sizeof *replay);
    if (!replay)
        return -ENOMEM;
    *replay = (struct replay){
        .stage = {.fs = fs, .channel = channel, .stop = or_errno(eventfd(0, EFD_CLOEXEC))},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .missed_since = NOTHING_MISSED,
    };
    int r = replay->stage.stop < 0 ? replay->stage.stop : changes_init(&replay->queue, &fs->nodes);
    if (r == 0)
        r = charade_create(fs, herald);
    if (r == 0)
        r = crossing_create(fs);
    if (r == 0)
        fs->report->events = EVENTS_ACTIVE;
    return r;
}

void replay_destroy(struct fs *fs)
{
    AUTO_FREE struct replay *replay = fs->replay;
    if (!replay)
        return;
    changes_free(&replay->queue);
    close_fd(&replay->stage.stop);
    charade_destroy(fs);
    crossing_destroy(fs);
}

static void note_missed(struct replay *replay, int64_t since)
{
    if (since < replay->missed_since)
        replay->missed_since = since;
    pthread_cond_signal(&replay->changed);
}

void replay_add(struct fs *fs, const struct change *change)
{
    struct replay *replay = fs->replay;
    if (!replay || (change->kinds & CHANGE_UNHEARD))
        return;
    LOCKED(&replay->lock);
    if (replay->stopping)
        return;

    struct change *queued = changes_add(&replay->queue, change);
    if (!queued) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        note_missed(replay, nanoseconds(now) - MAX_DELAY);
    } else if (queued->heard_at == 0) {
        queued->heard_at = clock_now();
        pthread_cond_signal(&replay->changed);
    }
}

void replay_catch_up(struct fs *fs, struct timespec since)
{
    if (!fs->replay)
        return;
    LOCKED(&fs->replay->lock);
    note_missed(fs->replay, nanoseconds(since));
}

/* Which names were removed is not known any more, so the directory itself gets an event. */
static void catch_up_in(struct stage *stage, struct node *dir, int64_t since)
{
    struct jail_stat stat;
    AUTO_CLOSE int fd = node_open_known(stage->fs, dir, O_RDONLY | O_DIRECTORY, &stat);
    if (fd < 0)
        return;
    if (nanoseconds(stat.st.st_ctim) >= since)
        stage_change(stage, &(struct change){.place = {dir, ""}});

    struct listing listing;
    listing_init(&listing, fd, LISTING_BYTES);
    for (const struct dirent64 *entry; !stage->is_broken && listing_next(&listing, &entry) > 0;) {
        if (jail_stat_child(stage->fs->jail, fd, entry->d_name, &stat) < 0 ||
            nanoseconds(stat.st.st_ctim) < since)
            continue;
        unsigned kinds = (int64_t)stat.birth >= since ? CHANGE_CREATED : 0;
        if (S_ISREG(stat.st.st_mode))
            kinds |= CHANGE_CONTENT | CHANGE_CLOSED;
        stage_change(stage, &(struct change){.place = {dir, entry->d_name}, .kinds = kinds});
    }
}

static void catch_up(struct stage *stage, int64_t since)
{
    struct nodes *nodes = &stage->fs->nodes;
    size_t count = 0;
    AUTO_FREE struct node **all = nodes_snapshot(nodes, &count);
    for (size_t i = 0; i < count; i++) {
        if (node_has(all[i], NODE_WATCHED) && !stage->is_broken)
            catch_up_in(stage, all[i], since);
        node_unref(nodes, all[i]);
    }
}

/* The next thing to do: a change, or else a time to catch up from. */
struct work {
    struct change *change;
    int64_t missed_since;
};

static bool take_work(struct replay *replay, bool wait, struct work *work)
{
    LOCKED(&replay->lock);
    while (!replay->stopping) {
        *work = (struct work){changes_take(&replay->queue), replay->missed_since};
        if (!work->change)
            replay->missed_since = NOTHING_MISSED;
        if (work->change || work->missed_since != NOTHING_MISSED)
            return true;
        if (!wait)
            break;
        pthread_cond_wait(&replay->changed, &replay->lock);
    }
    return false;
}

static void work_until_stopped(struct replay *replay)
{
    struct stage *stage = &replay->stage;
    while (!stage->is_broken) {
        struct work work;
        if (!take_work(replay, false, &work)) {
            stage_rest(stage);
            if (!take_work(replay, true, &work))
                return;
        }
        if (work.change) {
            stage_change(stage, work.change);
            change_free(&stage->fs->nodes, work.change);
        } else {
            catch_up(stage, work.missed_since);
        }
    }
}

static void refuse_more(struct replay *replay)
{
    LOCKED(&replay->lock);
    replay->stopping = true;
    pthread_cond_signal(&replay->changed);
}

static void *run(void *argument)
{
    struct replay *replay = argument;
    bool is_heard = stage_probe(&replay->stage);
    stage_rest(&replay->stage); /* Start-up waits for this, and the queue may never be empty. */
    if (is_heard)
        work_until_stopped(replay);
    else /* In the mount's own pid namespace, its id may be somebody else's. */
        charade_dismiss(replay->stage.fs);
    stage_rest(&replay->stage);
    replay->stage.fs->report->events = EVENTS_NO_HERALD;
    refuse_more(replay);
    return NULL;
}

int replay_start(struct fs *fs)
{
    if (!fs->replay)
        return 0;
    int r = -pthread_create(&fs->replay->thread, NULL, run, fs->replay);
    fs->replay->started = r == 0;
    return r;
}

void replay_stop(struct fs *fs)
{
    if (!fs->replay || !fs->replay->started)
        return;
    refuse_more(fs->replay);
    (void)eventfd_write(fs->replay->stage.stop, 1);
    pthread_join(fs->replay->thread, NULL);
    fs->replay->started = false;
}
