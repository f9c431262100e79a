/* Brings the held changes in line with the workspace, before a mount serves them. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "held_changes.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/held_files.h"
#include "wsfs/jail_tree.h"

#define MAX_NAMED 5

struct settling {
    bool has_taken;
    unsigned last; /* the highest number of an area */
    struct held_area aside;
    struct strlist superseded;
    char *damaged;
};

static int open_new_area(const struct held_store *held, struct settling *settling)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%u", ++settling->last);
    (void)jail_mkdir(held->dir, HELD_SUPERSEDED, S_IRWXU);
    AUTO_CLOSE int dir = jail_open_in(held->dir, HELD_SUPERSEDED, O_PATH | O_DIRECTORY);
    int r = dir < 0 ? dir : held_area_create(dir, name);
    return r < 0 ? r : held_store_open_area(held, settling->last, &settling->aside);
}

static int settle_path(const struct held_store *held, const struct held_area *area,
                       struct held_change *change, struct settling *settling)
{
    int is_change = held_examine(held, area, change);
    if (is_change < 0)
        return is_change;
    if (change->kind == HELD_DAMAGED) {
        if (change->area == 0 && !settling->damaged && !(settling->damaged = strdup(change->path)))
            return -ENOMEM;
        return 0;
    }
    if (change->kind == HELD_BELOW || change->kind == HELD_REMOVED_DIR) {
        bool is_over = change->kind == HELD_REMOVED_DIR && !is_change;
        int r = is_over ? held_set_removed(area, change->path, false) : 0;
        if (settling->has_taken && (is_over || change->kind == HELD_BELOW))
            held_drop_if_empty(area, change->path);
        return r;
    }
    /* A mount may have the file open, and be about to write to it. */
    if (!is_change && settling->has_taken)
        return held_drop(area, change->path);
    if (change->area > 0 || !change->host_has_changed)
        return 0;

    int r = settling->aside.root < 0 ? open_new_area(held, settling) : 0;
    if (r == 0)
        r = held_move(area, change->path, &settling->aside, change->path);
    return r == 0 && is_change ? strlist_add(&settling->superseded, change->path) : r;
}

static int settle_area(const struct held_store *held, unsigned number, void *context)
{
    struct settling *settling = context;
    AUTO(held_area_close) struct held_area area = HELD_AREA_NONE;
    AUTO(held_changes_free) struct held_changes all = {0};
    int r = held_store_open_area(held, number, &area);
    if (r == 0)
        r = held_each(&area, "", held_changes_add, &all);
    /* Backwards, so that a directory comes after its entries. */
    for (size_t i = all.count; r == 0 && i-- > 0;) {
        all.items[i].area = number;
        r = settle_path(held, &area, &all.items[i], settling);
    }
    if (r < 0 || number == 0 || !settling->has_taken || held_has_entries(&area.records, "") ||
        held_has_entries(&area.files, ""))
        return r;

    char name[16];
    (void)snprintf(name, sizeof name, "%u", number);
    AUTO_CLOSE int dir = jail_open_in(held->dir, HELD_SUPERSEDED, O_PATH | O_DIRECTORY);
    return dir < 0 ? dir : jail_remove_tree(dir, name);
}

static int note_superseded(const struct strlist *paths, struct strlist *notes)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < paths->count && i < MAX_NAMED; i++)
        r = strlist_addf(notes,
                         "the host has changed \"%s\" since a change to it was held, so the host's "
                         "version is served. \"wsfs held\" still shows the other",
                         ESCAPED(paths->items[i]));
    if (r == 0 && paths->count > MAX_NAMED)
        r = strlist_addf(notes, "the same goes for %zu more held changes",
                         paths->count - MAX_NAMED);
    return r;
}

int held_store_settle(const struct held_store *held, bool has_taken, struct strlist *notes,
                      struct error *error)
{
    struct settling settling = {.has_taken = has_taken, .aside = HELD_AREA_NONE};
    int r = held_area_lock(&held->current);
    if (r == 0)
        r = held_each_area(held, settle_area, &settling, &settling.last);
    if (settling.aside.root >= 0)
        held_area_announce(&held->current);
    held_area_unlock(&held->current);
    if (r == 0)
        r = note_superseded(&settling.superseded, notes);
    held_area_close(&settling.aside);
    strlist_free(&settling.superseded);

    AUTO_FREE char *damaged = settling.damaged;
    if (r < 0)
        return held_store_failure(held, r, error);
    if (damaged)
        return error_set(
            error, EBADMSG,
            "the store \"%s\" is damaged: the held change to \"%s\" has no sound record\n"
            "\"wsfs held\" shows what is left of it, and \"wsfs held discard\" drops it.",
            ESCAPED(held->store->path), ESCAPED(damaged));
    return 0;
}
