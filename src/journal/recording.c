#include "wsfs/recording.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "saved_files.h"
#include "sealing.h"
#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/escape.h"
#include "wsfs/jail_tree.h"
#include "wsfs/journal_ending.h"
#include "wsfs/journal_size.h"

#define MAX_GRANT ((uint64_t)4 << 20)
#define MIN_RECORD_GRANT ((uint64_t)32 << 10)
/* With less than this free on the disk, an undo saves what it can as links. */
#define UNDO_RECORD_ROOM ((uint64_t)256 << 10)
/* A full journal still has to list what it has not saved. */
#define RECORDS_BEYOND_LIMIT ((uint64_t)16 << 20)
/* A link can be sealed once its file has been removed, and one process then serves many. */
#define LINK_SEALING_DELAY SECOND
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

static uint64_t minus(uint64_t number, uint64_t less)
{
    return number > less ? number - less : 0;
}

/* What an undo may write to the disk. The reserve is kept for this. */
static uint64_t room_for_undo(const struct journal *journal, uint64_t wanted)
{
    uint64_t room = journal_disk_free(journal);
    if (minus(room, UNDO_RECORD_ROOM) < wanted && journal_release_reserve(journal))
        room = journal_disk_free(journal);
    return room;
}

int recording_start(struct recording *out, const struct journal *journal,
                    const struct run_description *description, struct run_files *files,
                    struct error *error)
{
    /* Before anything else changes: a killed run's end is read off the workspace. */
    journal_end_killed_runs(journal);

    AUTO(run_close) struct journal_run run = RUN_NONE;
    int r = run_create(&run, journal, describe_run(journal, description));
    if ((r == -ENOSPC || r == -EDQUOT) && journal_release_reserve(journal))
        r = run_create(&run, journal, describe_run(journal, description));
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
    if (out->limit == JOURNAL_NO_LIMIT) {
        (void)room_for_undo(journal, 0);
        return 0;
    }
    limit_runs(out);
    journal_grow_reserve(journal, 0, out->limit);
    return 0;
}

static void measure(struct recording *self)
{
    const struct journal *journal = self->run.journal;
    if (self->measured_at != 0 && clock_now() - self->measured_at < SECOND)
        return;
    AUTO(run_list_free) struct run_list list = {0};
    (void)journal_list(journal, &list);
    uint64_t unshared = 0;
    self->others = 0;
    for (size_t i = 0; i < list.count; i++)
        if (list.ids[i] != self->run.id)
            *(run_has_ended(journal, list.ids[i]) ? &unshared : &self->others) +=
                run_size(journal, list.ids[i]);
    if (unshared != self->unshared) {
        self->ended = self->unshared = unshared;
        self->is_exact = false;
    }

    /* It never takes more of the disk than it leaves free. */
    struct statvfs disk;
    self->available = UINT64_MAX;
    if (fstatvfs(journal->dir, &disk) == 0 && disk.f_blocks > 0)
        self->available =
            ((uint64_t)disk.f_bavail * disk.f_frsize + self->ended + self->others + self->own) / 2;
    self->measured_at = clock_now();
}

/* This looks at every saved file, so it waits until room seems short. */
static void measure_exactly(struct recording *self)
{
    const struct journal *journal = self->run.journal;
    AUTO(run_list_free) struct run_list list = {0};
    AUTO(size_tally_free) struct size_tally tally = {0};
    if (self->is_exact || journal_list(journal, &list) < 0)
        return;
    uint64_t ended = 0;
    for (size_t i = 0; i < list.count; i++)
        if (list.ids[i] != self->run.id && run_has_ended(journal, list.ids[i]))
            ended += size_tally_add(&tally, journal, list.ids[i]);
    self->available = minus(self->available, minus(self->ended, ended) / 2);
    self->ended = ended;
    self->is_exact = true;
}

/* Makes room for BYTES more under LIMIT, with the oldest runs first. None goes in vain. */
static int make_room(struct recording *self, uint64_t bytes, uint64_t limit)
{
    const struct journal *journal = self->run.journal;
    if (bytes > limit || self->others + self->own > limit - bytes)
        return -EDQUOT;
    uint64_t spare = limit - bytes - self->others - self->own;
    AUTO(run_list_free) struct run_list list = {0};
    if (self->ended > spare)
        (void)journal_list(journal, &list);
    for (size_t i = 0; self->ended > spare && i < list.count; i++) {
        AUTO(size_tally_free) struct size_tally tally = {0};
        uint64_t freed = size_tally_add(&tally, journal, list.ids[i]);
        uint64_t size = run_size(journal, list.ids[i]);
        if (!evict(self, list.ids[i]))
            continue;
        self->ended = minus(self->ended, freed);
        self->unshared = minus(self->unshared, size);
    }
    return self->ended > spare ? -EDQUOT : 0;
}

static uint64_t limit_for(const struct recording *self, enum store_call_kind kind)
{
    /* A link takes no more of the disk than the file did. */
    return kind != CALL_LINK && self->available < self->limit ? self->available : self->limit;
}

/* The last eighth is for the records, the reserve, and what the end of the run adds. */
static uint64_t usable_part(uint64_t limit)
{
    return limit - limit / 8;
}

static int charge(struct recording *self, enum store_call_kind kind, uint64_t bytes)
{
    if (self->limit == JOURNAL_NO_LIMIT)
        return 0;
    measure(self);
    if (bytes > minus(usable_part(limit_for(self, kind)), self->ended + self->others + self->own))
        measure_exactly(self);
    uint64_t limit = limit_for(self, kind);
    int r = make_room(self, bytes, usable_part(limit));
    if (r < 0 && kind == CALL_RESERVE_RECORDS && self->own + bytes <= limit + RECORDS_BEYOND_LIMIT)
        r = 0;
    if (r == 0)
        self->own += bytes;
    return r;
}

/* A write to the log that fails ends the record, so an undo is refused room before that. */
static int reserve_for_undo(struct recording *self, const struct store_call *call)
{
    uint64_t room = room_for_undo(self->run.journal, call->bytes);
    if (call->kind == CALL_RESERVE_CONTENT)
        room = minus(room, UNDO_RECORD_ROOM);
    if (room < call->bytes)
        return -ENOSPC;
    uint64_t ahead = (room - call->bytes) / 8;
    return (int)(call->bytes + (ahead < MAX_GRANT ? ahead : MAX_GRANT));
}

/* Room for records comes in steps that about double, and the reserve grows with each. Returns the
 * most that the next step should be. */
static uint64_t grow_reserve(struct recording *self)
{
    struct jail_stat stamps;
    uint64_t size = jail_stat_in(self->run.dir, "stamps", &stamps) < 0 ? 0 : stamps.st.st_size;
    journal_grow_reserve(self->run.journal, 2 * size / sizeof(struct stamp), self->limit);
    return MIN_RECORD_GRANT + size;
}

static int reserve(struct recording *self, const struct store_call *call)
{
    if (call->bytes > JOURNAL_MAX_RECORD * 4)
        return -EINVAL;
    if (self->limit == JOURNAL_NO_LIMIT)
        return reserve_for_undo(self, call);
    uint64_t step = call->kind == CALL_RESERVE_RECORDS ? grow_reserve(self) : MAX_GRANT;
    measure(self);
    uint64_t ahead = limit_for(self, CALL_RESERVE_CONTENT) / 128;
    ahead = ahead < step ? ahead : step;
    uint64_t bytes = call->bytes + (ahead < MAX_GRANT ? ahead : MAX_GRANT);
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
    uint32_t number = (uint32_t)call->number;
    struct saved_name name = saved_file_name(number);
    r = jail_link(fd, self->run.dir, name.text);
    if (r < 0)
        return r;
    r = saved_file_note(self->run.dir, number, SAVED_LINK);
    if (r == 0)
        r = charge(self, CALL_LINK, (uint64_t)stat.st.st_blocks * S_BLKSIZE);
    if (r < 0)
        (void)jail_unlink(self->run.dir, name.text, 0);
    else if (self->seal_links_at == 0)
        self->seal_links_at = clock_now() + LINK_SEALING_DELAY;
    return r;
}

static int create_copy(struct recording *self, const struct store_call *call)
{
    if (self->limit == JOURNAL_NO_LIMIT)
        (void)room_for_undo(self->run.journal, call->bytes);
    struct saved_name name = saved_file_name((uint32_t)call->number);
    int r = charge(self, CALL_CREATE, call->bytes);
    return r < 0 ? r : jail_create(self->run.dir, name.text, O_WRONLY, S_IRUSR | S_IWUSR);
}

static int finish_copy(struct recording *self, const struct store_call *call)
{
    uint32_t number = (uint32_t)call->number;
    int r = saved_file_note(self->run.dir, number, SAVED_COPY);
    if (r < 0)
        return r;
    self->has_new_copies = true;
    /* An undo syncs its copies, and those must then count after a restart. */
    if (call->bytes > SEALED_AT_ONCE && self->limit != JOURNAL_NO_LIMIT) {
        sealing_start(&self->run, number);
        return 0;
    }

    /* A shared file counts once, as this run's. */
    int holder = sealing_do(&self->run, number);
    if (holder == (int)self->run.id)
        self->own = minus(self->own, call->bytes);
    else if (holder > 0 && self->is_exact && run_has_ended(self->run.journal, (unsigned)holder))
        self->ended = minus(self->ended, call->bytes);
    return holder < 0 ? holder : 0;
}

static int sync_file(int fd)
{
    AUTO_CLOSE int readable = fd < 0 ? fd : jail_reopen(fd, O_RDONLY);
    return readable < 0 ? readable : or_errno(fsync(readable));
}

/* syncfs() would also write out the files that the undo is about to remove, so the log is synced by
 * itself while it holds all that is saved. */
static int sync_run(struct recording *self)
{
    const struct journal_run *run = &self->run;
    int r = or_errno(self->has_new_copies ? syncfs(run->log) : fdatasync(run->log));
    if (r == 0 && !self->has_new_copies && !self->has_synced) {
        AUTO_CLOSE int info = jail_open_in(run->dir, "run.json", O_PATH);
        AUTO_CLOSE int stamps = jail_open_in(run->dir, "stamps", O_PATH);
        const int needed[] = {info, stamps, run->dir, run->journal->dir};
        for (size_t i = 0; r == 0 && i < ARRAY_SIZE(needed); i++)
            r = sync_file(needed[i]);
    }
    if (r < 0)
        return r;
    self->has_synced = true;
    self->has_new_copies = false;
    return 0;
}

int recording_answer(void *context, const struct store_call *call, const char *path)
{
    struct recording *self = context;
    int r = -EINVAL;
    switch (call->kind) {
    case CALL_RESERVE_RECORDS:
    case CALL_RESERVE_CONTENT:
        return reserve(self, call);
    case CALL_CREATE:
        return create_copy(self, call);
    case CALL_FILLED:
        return finish_copy(self, call);
    case CALL_LINK:
        return keep_link(self, call, path);
    case CALL_DROP:
        r = jail_unlink(self->run.dir, saved_file_name((uint32_t)call->number).text, 0);
        if (r == 0)
            self->own = minus(self->own, call->bytes);
        return r;
    case CALL_SYNC:
        return self->limit == JOURNAL_NO_LIMIT ? sync_run(self) : r;
    default:
        return r;
    }
}

int recording_tick(struct recording *self)
{
    if (self->seal_links_at == 0)
        return -1;
    int64_t wait = self->seal_links_at - clock_now();
    if (wait > 0)
        return (int)(wait / MILLISECOND) + 1;
    self->seal_links_at = 0;
    sealing_start_links(&self->run, false);
    return -1;
}

int recording_end(struct recording *recording)
{
    int r = run_end(&recording->run, true);
    (void)flock(recording->run.log, LOCK_UN);
    return r;
}
