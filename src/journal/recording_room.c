#include "recording_room.h"

#include <sys/statvfs.h>

#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/jail_tree.h"
#include "wsfs/journal_size.h"

#define MAX_GRANT ((uint64_t)4 << 20)
#define MIN_RECORD_GRANT ((uint64_t)32 << 10)
/* With less than this free on the disk, an undo saves what it can as links. */
#define UNDO_RECORD_ROOM ((uint64_t)256 << 10)
/* A full journal still has to list what it has not saved. */
#define RECORDS_BEYOND_LIMIT ((uint64_t)16 << 20)

static uint64_t minus(uint64_t number, uint64_t less)
{
    return number > less ? number - less : 0;
}

uint64_t room_for_undo(const struct journal *journal, uint64_t wanted)
{
    uint64_t room = journal_disk_free(journal);
    if (minus(room, UNDO_RECORD_ROOM) < wanted && journal_release_reserve(journal))
        room = journal_disk_free(journal);
    return room;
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

int room_charge(struct recording *self, enum store_call_kind kind, uint64_t bytes)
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

int room_grant(struct recording *self, const struct store_call *call)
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
    int r = room_charge(self, (enum store_call_kind)call->kind, bytes);
    return r < 0 ? r : (int)bytes;
}

void room_note_shared(struct recording *self, uint64_t bytes, unsigned holder)
{
    /* A shared file counts once, as this run's. */
    if (holder == self->run.id)
        room_give_back(self, bytes);
    else if (self->is_exact && run_has_ended(self->run.journal, holder))
        self->ended = minus(self->ended, bytes);
}

void room_give_back(struct recording *self, uint64_t bytes)
{
    self->own = minus(self->own, bytes);
}
