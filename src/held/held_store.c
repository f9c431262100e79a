#include "wsfs/held_store.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/held_files.h"
#include "wsfs/jail_tree.h"
#include "wsfs/path.h"

#define SUPERSEDED "superseded"
#define MAX_NAMED 5

static int cannot_read(const struct held_store *held, int cause, struct error *error)
{
    if (cause != -EBADMSG)
        return error_errno(error, cause, "cannot use the held changes in \"%s\"",
                           ESCAPED(held->store->path));
    return error_set(error, cause,
                     "the store \"%s\" is damaged: a part of its held changes is missing\n"
                     "Move \"" HELD_PART "\" out of it to start afresh.",
                     ESCAPED(held->store->path));
}

int held_store_open_area(const struct held_store *held, unsigned number, struct held_area *out)
{
    char path[32] = "current";
    if (number > 0)
        (void)snprintf(path, sizeof path, SUPERSEDED "/%u", number);
    AUTO_CLOSE int root = jail_open(&(struct jail){.root = held->dir}, path, O_PATH | O_DIRECTORY);
    return root == -ENOTDIR ? -EBADMSG : root < 0 ? root : held_area_open(out, root);
}

int held_store_open(struct held_store *out, const struct store *store, const struct jail *workspace,
                    bool create, struct error *error)
{
    AUTO(held_store_close) struct held_store held = HELD_STORE_NONE;
    held.store = store;
    held.workspace = workspace;
    AUTO_CLOSE int part = store_open_part(store, HELD_PART, create);
    int r = held.dir = part < 0 ? part : jail_reopen(part, O_RDONLY | O_DIRECTORY);
    if (r >= 0 && create)
        r = held_area_create(held.dir, "current");
    if (r >= 0)
        r = held_store_open_area(&held, 0, &held.current);
    if (r < 0)
        return cannot_read(&held, r == -ENOTDIR ? -EBADMSG : r, error);
    *out = held;
    held = HELD_STORE_NONE;
    return 0;
}

void held_store_close(struct held_store *held)
{
    held_area_close(&held->current);
    close_fd(&held->dir);
}

int held_store_share(const struct held_store *held)
{
    return or_errno(TEMP_FAILURE_RETRY(flock(held->dir, LOCK_SH)));
}

int held_store_take(const struct held_store *held)
{
    int r = or_errno(flock(held->dir, LOCK_EX | LOCK_NB));
    return r == -EWOULDBLOCK ? -EBUSY : r;
}

static bool is_directory(const struct jail *jail, const char *path)
{
    AUTO_CLOSE int fd = jail_open(jail, path, O_PATH | O_DIRECTORY);
    return fd >= 0;
}

static bool has_entries(const struct jail *jail, const char *path)
{
    AUTO_CLOSE int dir = jail_open(jail, path, O_PATH | O_DIRECTORY);
    AUTO(strlist_free) struct strlist names = {0};
    return dir < 0 || jail_list_names(dir, &names) < 0 || names.count > 0;
}

static int examine_removed_dir(const struct held_store *held, const struct held_area *area,
                               struct held_change *change)
{
    AUTO_CLOSE int dir = jail_open(held->workspace, change->path, O_PATH | O_DIRECTORY);
    int r = dir < 0 ? dir : held_emptiness(area, change->path, dir);
    change->is_directory = true;
    return is_shortage(r) ? r : r > EMPTY_NOWHERE;
}

static int examine_present(const struct held_store *held, const struct held_area *area,
                           struct held_change *change, uint64_t host)
{
    const struct held_record *record = &change->record;
    AUTO_CLOSE int parent = held_open_parent(held->workspace, change->path, &(const char *){NULL});
    if (is_shortage(parent))
        return parent;
    change->host_has_changed |= parent < 0;
    change->is_directory = is_directory(&area->files, change->path);
    if (change->is_directory && record->start == 0)
        return !is_directory(held->workspace, change->path) ||
               has_entries(&area->files, change->path);

    if (record->start == 0 && (host == 0 || record->is_hidden))
        return 1;

    /* To drop a file for being equal to a hidden one would confirm a guess at that. */
    uint64_t now = 0;
    return held_fingerprint(&area->files, change->path, FINGERPRINT_CONTENT, &now) < 0 ||
           (now != record->start && (now != host || record->is_hidden));
}

/* Completes CHANGE from its path and its kind. Returns whether it is one, or -errno. */
static int examine(const struct held_store *held, const struct held_area *area,
                   struct held_change *change)
{
    if (change->kind == HELD_REMOVED_DIR)
        return examine_removed_dir(held, area, change);
    if (change->kind != HELD_PRESENT && change->kind != HELD_REMOVED)
        return change->kind == HELD_DAMAGED;

    const struct held_record *record = &change->record;
    int r = held_read_record(area, change->path, &change->record);
    if (r == -EBADMSG)
        change->kind = HELD_DAMAGED;
    if (r < 0)
        return r == -EBADMSG ? 1 : r == -ENOENT ? 0 : r;

    uint64_t host = 0;
    bool is_whole = !record->is_hidden && record->host != 0;
    r = held_fingerprint(held->workspace, change->path,
                         is_whole ? FINGERPRINT_CONTENT : FINGERPRINT_NAMES, &host);
    if (is_shortage(r))
        return r;
    change->host_has_changed = r < 0 || host != record->host;
    if (change->kind == HELD_PRESENT)
        return examine_present(held, area, change, host);
    change->is_directory = is_directory(held->workspace, change->path);
    return (r < 0 || host != 0) && record->start != 0 && record->start == record->host;
}

bool held_store_is_superseded(const struct held_store *held, const struct held_change *change)
{
    struct held_change now = *change;
    return change->area > 0 || examine(held, &held->current, &now) < 0 || now.host_has_changed;
}

bool held_is_head(const struct held_change *change)
{
    return change->kind == HELD_PRESENT && !change->is_directory &&
           strcasecmp(basename(change->path), "HEAD") == 0;
}

int held_list_activated(const struct held_change *change, struct strlist *paths)
{
    static const char *const names[] = {"config", "config.worktree", "commondir", "hooks"};
    int length = (int)(basename(change->path) - change->path);
    int r = 0;
    for (size_t i = 0; r == 0 && held_is_head(change) && i < ARRAY_SIZE(names); i++)
        r = strlist_addf(paths, "%.*s%s", length, change->path, names[i]);
    return r;
}

static int add_path(void *context, const char *path, enum held_kind kind)
{
    struct held_changes *changes = context;
    if (changes->count == changes->capacity) {
        size_t capacity = 2 * changes->capacity + 16;
        struct held_change *items = reallocarray(changes->items, capacity, sizeof *items);
        if (!items)
            return -ENOMEM;
        changes->items = items;
        changes->capacity = capacity;
    }
    struct held_change change = {.path = strdup(path), .kind = kind};
    if (!change.path)
        return -ENOMEM;
    changes->items[changes->count++] = change;
    return 0;
}

void held_changes_free(struct held_changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        free(changes->items[i].path);
    free(changes->items);
    *changes = (struct held_changes){0};
}

/* Calls STEP on each area, the current one first. Gives the highest number in *LAST. */
static int each_area(const struct held_store *held,
                     int (*step)(const struct held_store *, unsigned number, void *context),
                     void *context, unsigned *last)
{
    AUTO_CLOSE int dir = jail_open_in(held->dir, SUPERSEDED, O_PATH | O_DIRECTORY);
    AUTO(strlist_free) struct strlist names = {0};
    int r = dir == -ENOENT ? 0 : dir < 0 ? dir : jail_list_names(dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        unsigned number = (unsigned)strtoul(names.items[i], NULL, 10);
        *last = number > *last ? number : *last;
    }
    if (r == 0)
        r = step(held, 0, context);
    for (size_t i = 0; r == 0 && i < names.count; i++) {
        unsigned number = (unsigned)strtoul(names.items[i], NULL, 10);
        r = number > 0 ? step(held, number, context) : 0;
    }
    return r;
}

static int list_area(const struct held_store *held, unsigned number, void *context)
{
    struct held_changes *changes = context;
    size_t kept = changes->count;
    AUTO(held_area_close) struct held_area area = HELD_AREA_NONE;
    int r = held_store_open_area(held, number, &area);
    if (r == 0)
        r = held_each(&area, "", add_path, changes);
    for (size_t i = kept; i < changes->count; i++) {
        struct held_change change = changes->items[i];
        change.area = number;
        r = r < 0 ? r : examine(held, &area, &change);
        change.host_has_changed |= number > 0;
        if (r > 0)
            changes->items[kept++] = change;
        else
            free(change.path);
    }
    changes->count = kept;
    return r < 0 ? r : 0;
}

static int compare_changes(const void *left, const void *right)
{
    const struct held_change *one = left;
    const struct held_change *other = right;
    int order = strcmp(one->path, other->path);
    /* Less one, the current area has the highest number. */
    return order != 0 ? order : one->area - 1 > other->area - 1 ? -1 : 1;
}

int held_store_list(const struct held_store *held, struct held_changes *out, struct error *error)
{
    int r = each_area(held, list_area, out, &(unsigned){0});
    if (r < 0)
        return cannot_read(held, r, error);
    if (out->count > 1)
        qsort(out->items, out->count, sizeof out->items[0], compare_changes);
    return 0;
}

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
    (void)jail_mkdir(held->dir, SUPERSEDED, S_IRWXU);
    AUTO_CLOSE int dir = jail_open_in(held->dir, SUPERSEDED, O_PATH | O_DIRECTORY);
    int r = dir < 0 ? dir : held_area_create(dir, name);
    return r < 0 ? r : held_store_open_area(held, settling->last, &settling->aside);
}

static int settle_path(const struct held_store *held, const struct held_area *area,
                       struct held_change *change, struct settling *settling)
{
    int is_change = examine(held, area, change);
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
        r = held_each(&area, "", add_path, &all);
    /* Backwards, so that a directory comes after its entries. */
    for (size_t i = all.count; r == 0 && i-- > 0;) {
        all.items[i].area = number;
        r = settle_path(held, &area, &all.items[i], settling);
    }
    if (r < 0 || number == 0 || !settling->has_taken || has_entries(&area.records, "") ||
        has_entries(&area.files, ""))
        return r;

    char name[16];
    (void)snprintf(name, sizeof name, "%u", number);
    AUTO_CLOSE int dir = jail_open_in(held->dir, SUPERSEDED, O_PATH | O_DIRECTORY);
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
        r = each_area(held, settle_area, &settling, &settling.last);
    if (settling.aside.root >= 0)
        held_area_announce(&held->current);
    held_area_unlock(&held->current);
    if (r == 0)
        r = note_superseded(&settling.superseded, notes);
    held_area_close(&settling.aside);
    strlist_free(&settling.superseded);

    AUTO_FREE char *damaged = settling.damaged;
    if (r < 0)
        return cannot_read(held, r, error);
    if (damaged)
        return error_set(
            error, EBADMSG,
            "the store \"%s\" is damaged: the held change to \"%s\" has no sound record\n"
            "\"wsfs held\" shows what is left of it, and \"wsfs held discard\" drops it.",
            ESCAPED(held->store->path), ESCAPED(damaged));
    return 0;
}

int held_store_drop(const struct held_store *held, const struct held_change *change)
{
    AUTO(held_area_close) struct held_area area = HELD_AREA_NONE;
    int r = held_store_open_area(held, change->area, &area);
    if (r < 0)
        return r;
    return change->kind == HELD_REMOVED_DIR ? held_set_removed(&area, change->path, false)
                                            : held_drop(&area, change->path);
}

int held_store_discard(const struct held_store *held, const struct held_change *change)
{
    AUTO_FREE char *path = strdup(change->path);
    int r = path ? held_store_drop(held, change) : -ENOMEM;
    for (char *slash; r == 0 && change->area == 0 && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (held_find(&held->current, path) == HELD_REMOVED_DIR)
            r = held_set_removed(&held->current, path, false);
    }
    return r;
}

static int remove_entry(int dir, const char *name, void *unused)
{
    (void)unused;
    return jail_remove_tree(dir, name);
}

int held_store_clear(const struct store *store)
{
    AUTO_CLOSE int dir = jail_open_in(store->jail.root, HELD_PART, O_RDONLY | O_DIRECTORY);
    int r = dir < 0 ? dir : held_store_take(&(struct held_store){.dir = dir});
    return r == -ENOENT ? 0 : r < 0 ? r : jail_list(dir, remove_entry, NULL);
}

bool held_store_has_changes(const struct store *store, const char *ignored)
{
    AUTO(held_store_close) struct held_store held = HELD_STORE_NONE;
    AUTO(held_changes_free) struct held_changes changes = {0};
    const struct jail nowhere = {.root = -1};
    struct error error;
    int r = held_store_open(&held, store, &nowhere, false, &error);
    if (r == 0)
        r = held_store_list(&held, &changes, &error);
    for (size_t i = 0; i < changes.count; i++)
        if (!ignored || !path_below(changes.items[i].path, ignored))
            return true;
    return r < 0 && r != -ENOENT;
}

/* How "wsfs held" is told of the workspace at PATH from the working directory. */
static void describe_command(const char *path, char *out, size_t size)
{
    AUTO_FREE char *here = realpath(".", NULL);
    if (here && strcmp(here, path) == 0)
        (void)snprintf(out, size, "wsfs held");
    else
        (void)snprintf(out, size, "wsfs held -C %s", ESCAPED(path));
}

static int summarise(const struct held_changes *changes, const char *path, struct strlist *notes)
{
    char names[MAX_NAMED * 200] = "";
    size_t count = 0;
    for (size_t i = 0, used = 0; i < changes->count; i++) {
        if (changes->items[i].area == 0 && count++ < MAX_NAMED)
            used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                                     escape_text((char[192]){0}, 192, changes->items[i].path));
    }
    if (count == 0)
        return 0;
    char more[48] = "";
    if (count > MAX_NAMED)
        (void)snprintf(more, sizeof more, " and %zu more", count - MAX_NAMED);
    char command[600];
    describe_command(path, command, sizeof command);
    return strlist_addf(notes, "%zu %s held: %s%s. Review %s with \"%s\".", count,
                        count == 1 ? "change is" : "changes are", names, more,
                        count == 1 ? "it" : "them", command);
}

void held_store_summarise(const struct jail *workspace, const char *path, struct strlist *notes)
{
    AUTO(store_close) struct store store = STORE_NONE;
    AUTO(held_store_close) struct held_store held = HELD_STORE_NONE;
    AUTO(held_changes_free) struct held_changes changes = {0};
    struct error error;
    int r = store_open(&store, workspace, path, false, &error);
    if (r == 0)
        r = held_store_open(&held, &store, workspace, false, &error);
    if (r == 0)
        r = held_store_list(&held, &changes, &error);
    if (r == 0)
        (void)summarise(&changes, path, notes);
    else if (r != -ENOENT)
        (void)strlist_addf(notes, "warning: %s", error.text);
}
