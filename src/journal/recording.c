#include "wsfs/recording.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/escape.h"
#include "wsfs/jail_tree.h"
#include "wsfs/journal_ending.h"

#define MAX_GRANT ((uint64_t)4 << 20)
/* A full journal still has to list what it has not saved. */
#define RECORDS_BEYOND_LIMIT ((uint64_t)16 << 20)
#define MAX_WORDS 100
#define MAX_WORD_SIZE 1024

static json_t *describe_word(const char *word)
{
    json_t *exact = strlen(word) < MAX_WORD_SIZE ? json_string(word) : NULL;
    return exact ? exact : json_string(ESCAPED(word));
}

static json_t *describe_run(const struct journal *journal,
                            const struct run_description *description)
{
    struct jail_stat root = {0};
    (void)jail_stat(journal->workspace.root, &root);
    json_t *command = json_array();
    for (size_t i = 0; description->command && description->command[i] && i < MAX_WORDS; i++)
        (void)json_array_append_new(command, describe_word(description->command[i]));
    const char *name = description->name;
    json_auto_t *info =
        json_pack("{so so* sI sI sI sI sI}", "command", command, "name",
                  name && name[0] != '\0' ? describe_word(name) : NULL, "started",
                  (json_int_t)time_of_day(), "undoes", (json_int_t)description->undoes, "limit",
                  (json_int_t)(description->limit & INT64_MAX), "owner", (json_int_t)root.st.st_uid,
                  "group", (json_int_t)root.st.st_gid);
    if (description->extra && json_object_update(info, (json_t *)description->extra) < 0)
        return NULL;
    return json_incref(info);
}

static bool evict(struct recording *self, unsigned id)
{
    AUTO(run_close) struct journal_run run = RUN_NONE;
    struct error ignored;
    const struct journal *journal = self->run.journal;
    bool is_missed = run_open(&run, journal, id, &ignored) < 0 || run_changed_something(&run);
    if (!run_has_ended(journal, id) || run_remove(journal, id) < 0)
        return false;
    run_set(&self->run, "evicted", run_get(&self->run, "evicted") + is_missed);
    return true;
}

static void limit_runs(struct recording *self)
{
    AUTO(run_list_free) struct run_list list = {0};
    (void)journal_list(self->run.journal, &list);
    for (size_t i = 0; i + JOURNAL_MAX_RUNS < list.count; i++)
        (void)run_remove(self->run.journal, list.ids[i]);
}

int recording_start(struct recording *out, const struct journal *journal,
                    const struct run_description *description, struct run_files *files,
                    struct error *error)
{
    /* Before anything else changes: a killed run's end is read off the workspace. */
    journal_end_killed_runs(journal);

    AUTO(run_close) struct journal_run run = RUN_NONE;
    int r = run_create(&run, journal, describe_run(journal, description));
    AUTO_CLOSE int stamps = r < 0 ? r : jail_open_in(run.dir, "stamps", O_WRONLY);
    /* The writer shares the lock, so the run goes on for as long as either lives. */
    int log = stamps < 0 ? stamps : or_errno(fcntl(run.log, F_DUPFD_CLOEXEC, 3));
    if (log < 0)
        return error_set(error, log,
                         "cannot write the journal in \"%s\": %s\n"
                         "Make room there with \"wsfs prune\", or set XDG_STATE_HOME.",
                         ESCAPED(journal->store.path), strerror(-log));

    *files = (struct run_files){log, take_fd(&stamps)};
    *out = (struct recording){.run = run, .limit = description->limit};
    run = RUN_NONE;
    if (out->limit != JOURNAL_NO_LIMIT)
        limit_runs(out);
    return 0;
}

static void measure(struct recording *self)
{
    const struct journal *journal = self->run.journal;
    if (self->measured_at != 0 && clock_now() - self->measured_at < SECOND)
        return;
    AUTO(run_list_free) struct run_list list = {0};
    (void)journal_list(journal, &list);
    self->ended = self->others = 0;
    for (size_t i = 0; i < list.count; i++)
        if (list.ids[i] != self->run.id)
            *(run_has_ended(journal, list.ids[i]) ? &self->ended : &self->others) +=
                run_size(journal, list.ids[i]);

    /* It never takes more of the disk than it leaves free. */
    struct statvfs disk;
    self->available = UINT64_MAX;
    if (fstatvfs(journal->dir, &disk) == 0 && disk.f_blocks > 0)
        self->available =
            ((uint64_t)disk.f_bavail * disk.f_frsize + self->ended + self->others + self->own) / 2;
    self->measured_at = clock_now();
}

/* Makes room for BYTES more under LIMIT, with the oldest runs first. None goes in vain. */
static int make_room(struct recording *self, uint64_t bytes, uint64_t limit)
{
    if (bytes > limit || self->others + self->own > limit - bytes)
        return -EDQUOT;
    uint64_t spare = limit - bytes - self->others - self->own;
    AUTO(run_list_free) struct run_list list = {0};
    if (self->ended > spare)
        (void)journal_list(self->run.journal, &list);
    for (size_t i = 0; self->ended > spare && i < list.count; i++) {
        uint64_t size = run_size(self->run.journal, list.ids[i]);
        if (evict(self, list.ids[i]))
            self->ended -= size < self->ended ? size : self->ended;
    }
    return self->ended > spare ? -EDQUOT : 0;
}

static int charge(struct recording *self, enum store_call_kind kind, uint64_t bytes)
{
    if (self->limit == JOURNAL_NO_LIMIT)
        return 0;
    measure(self);
    /* A link takes no more of the disk than the file did. */
    uint64_t limit =
        kind != CALL_LINK && self->available < self->limit ? self->available : self->limit;
    /* The last eighth is for the records, and for what the end of the run adds. */
    int r = make_room(self, bytes, limit - limit / 8);
    if (r < 0 && kind == CALL_RESERVE_RECORDS && self->own + bytes <= limit + RECORDS_BEYOND_LIMIT)
        r = 0;
    if (r == 0)
        self->own += bytes;
    return r;
}

static int reserve(struct recording *self, const struct store_call *call)
{
    if (call->bytes > JOURNAL_MAX_RECORD * 4)
        return -EINVAL;
    uint64_t share = self->limit / 128;
    uint64_t ahead = self->limit == JOURNAL_NO_LIMIT || share > MAX_GRANT ? MAX_GRANT : share;
    if (self->limit != JOURNAL_NO_LIMIT)
        measure(self);
    if (self->limit != JOURNAL_NO_LIMIT && ahead > self->available / 128)
        ahead = self->available / 128;
    uint64_t bytes = call->bytes + ahead;
    int r = charge(self, (enum store_call_kind)call->kind, bytes);
    return r < 0 ? r : (int)bytes;
}

/* A write after the removal would change what is saved. */
static bool has_writer(int fd)
{
    AUTO_CLOSE int readable = jail_reopen(fd, O_RDONLY | O_NONBLOCK);
    /* The default signal for a broken lease would end this process. */
    return readable < 0 || fcntl(readable, F_SETSIG, SIGURG) < 0 ||
           fcntl(readable, F_SETLEASE, F_RDLCK) < 0;
}

static int keep_link(struct recording *self, const struct store_call *call, const char *path)
{
    AUTO_CLOSE int fd = path ? jail_open(&self->run.journal->workspace, path, O_PATH) : -EINVAL;
    struct jail_stat stat;
    int r = fd < 0 ? fd : jail_stat(fd, &stat);
    if (r < 0)
        return r;
    if (!S_ISREG(stat.st.st_mode) || stat.st.st_nlink != 1 ||
        file_state_of(&stat).version != call->version || has_writer(fd))
        return -EBUSY;

    /* The link comes first: where there can be none, no run need go for it. */
    struct run_file_name name = run_saved_name(call->number);
    r = jail_link(fd, self->run.dir, name.text);
    if (r == 0 && (r = charge(self, CALL_LINK, (uint64_t)stat.st.st_blocks * S_BLKSIZE)) < 0)
        (void)jail_unlink(self->run.dir, name.text, 0);
    return r;
}

int recording_answer(void *context, const struct store_call *call, const char *path)
{
    struct recording *self = context;
    struct run_file_name name = run_saved_name(call->number);
    int r = -EINVAL;
    switch (call->kind) {
    case CALL_RESERVE_RECORDS:
    case CALL_RESERVE_CONTENT:
        return reserve(self, call);
    case CALL_CREATE:
        r = charge(self, CALL_CREATE, call->bytes);
        return r < 0 ? r : jail_create(self->run.dir, name.text, O_WRONLY, S_IRUSR | S_IWUSR);
    case CALL_LINK:
        return keep_link(self, call, path);
    case CALL_DROP:
        r = jail_unlink(self->run.dir, name.text, 0);
        if (r == 0)
            self->own -= call->bytes < self->own ? call->bytes : self->own;
        return r;
    case CALL_SYNC:
        return self->limit == JOURNAL_NO_LIMIT ? or_errno(syncfs(self->run.log)) : r;
    default:
        return r;
    }
}

int recording_end(struct recording *recording)
{
    int r = run_end(&recording->run, true);
    (void)flock(recording->run.log, LOCK_UN);
    return r;
}
