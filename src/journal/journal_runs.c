#include "wsfs/journal_runs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "ranges.h"
#include "records.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/jail_tree.h"
#include "wsfs/journal_held.h"

#define PRIVATE (S_IRUSR | S_IWUSR)
#define MAX_INFO ((size_t)1 << 20)
/* A run has its number only while it is whole. */
#define NEW_RUN "new"
#define OLD_RUN "old"
#define OPEN_RUNS "open"

int journal_open(struct journal *out, struct store *store, const struct jail *workspace,
                 bool create, struct error *error)
{
    AUTO(journal_close) struct journal journal = {*store, *workspace, -1};
    *store = STORE_NONE;
    journal_reach_held(&journal);
    journal.dir = store_open_part(&journal.store, "journal", create);
    if (journal.dir == -ENOENT)
        return error_set(error, ENOENT,
                         "\"%s\" has no journal\n"
                         "\"wsfs run\" keeps one, and so does a mount with \"--journal on\".",
                         ESCAPED(journal.store.workspace));
    if (journal.dir < 0)
        return error_errno(error, journal.dir, "cannot open the journal in \"%s\"",
                           ESCAPED(journal.store.path));
    *out = journal;
    journal = JOURNAL_NONE;
    return 0;
}

void journal_close(struct journal *journal)
{
    store_close(&journal->store);
    close_fd(&journal->dir);
}

int journal_lock(const struct journal *journal, const char *name)
{
    AUTO_CLOSE int fd = jail_create(journal->dir, name, O_RDWR, PRIVATE);
    if (fd == -EEXIST)
        fd = jail_open_in(journal->dir, name, O_RDWR);
    int r = fd < 0 ? fd : or_errno(TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)));
    return r < 0 ? r : take_fd(&fd);
}

static struct run_file_name name_of(unsigned id)
{
    struct run_file_name name;
    (void)snprintf(name.text, sizeof name.text, "%u", id);
    return name;
}

struct run_file_name run_saved_name(uint64_t number)
{
    struct run_file_name name;
    (void)snprintf(name.text, sizeof name.text, "saved-%" PRIx64, number);
    return name;
}

static int list_run(int dir, const char *name, void *context)
{
    (void)dir;
    struct run_list *list = context;
    unsigned long id = strtoul(name, NULL, 10);
    if (id == 0 || id >= INT_MAX || strcmp(name, name_of((unsigned)id).text) != 0)
        return 0;
    if (list->count % 256 == 0) {
        unsigned *ids = reallocarray(list->ids, list->count + 256, sizeof *ids);
        if (!ids)
            return -ENOMEM;
        list->ids = ids;
    }
    list->ids[list->count++] = (unsigned)id;
    return 0;
}

static int compare_ids(const void *one, const void *other)
{
    return (int)*(const unsigned *)one - (int)*(const unsigned *)other;
}

static int list_in(int dir, struct run_list *out)
{
    AUTO(run_list_free) struct run_list list = {0};
    int r = jail_list(dir, list_run, &list);
    if (r < 0)
        return r;
    if (list.count > 0)
        qsort(list.ids, list.count, sizeof *list.ids, compare_ids);
    *out = (struct run_list){take_pointer(&list.ids), list.count};
    return 0;
}

int journal_list(const struct journal *journal, struct run_list *out)
{
    return list_in(journal->dir, out);
}

int journal_list_open(const struct journal *journal, struct run_list *out)
{
    AUTO_CLOSE int dir = jail_open_in(journal->dir, OPEN_RUNS, O_PATH | O_DIRECTORY);
    return dir < 0 ? dir : list_in(dir, out);
}

static int list_as_open(const struct journal *journal, unsigned id)
{
    (void)jail_mkdir(journal->dir, OPEN_RUNS, S_IRWXU);
    AUTO_CLOSE int dir = jail_open_in(journal->dir, OPEN_RUNS, O_PATH | O_DIRECTORY);
    int r = dir < 0 ? dir : jail_mknod(dir, name_of(id).text, S_IFREG | PRIVATE, 0);
    return r == -EEXIST ? 0 : r;
}

void run_unlist_open(const struct journal *journal, unsigned id)
{
    AUTO_CLOSE int dir = jail_open_in(journal->dir, OPEN_RUNS, O_PATH | O_DIRECTORY);
    if (dir >= 0)
        (void)jail_unlink(dir, name_of(id).text, 0);
}

void run_list_free(struct run_list *list)
{
    free(list->ids);
    *list = (struct run_list){0};
}

/* The counter outlasts the runs, so that a number never means two. It is also the lock. */
static int take_number(const struct journal *journal, int counter, unsigned *out)
{
    char text[16] = "";
    AUTO(run_list_free) struct run_list list = {0};
    int r = pread(counter, text, sizeof text - 1, 0) < 0 ? negative_errno()
                                                         : journal_list(journal, &list);
    if (r < 0)
        return r;
    unsigned long id = strtoul(text, NULL, 10);
    unsigned last = list.count > 0 ? list.ids[list.count - 1] : 0;
    *out = id > last && id < INT_MAX ? (unsigned)id : last + 1;
    return write_at(counter, text, (size_t)snprintf(text, sizeof text, "%u\n", *out + 1), 0);
}

int run_renew_mark_fifo(const struct journal_run *run)
{
    (void)jail_unlink(run->dir, "mark", 0);
    return jail_mknod(run->dir, "mark", S_IFIFO | PRIVATE, 0);
}

static int fill_new_run(struct journal_run *run)
{
    int parent = run->journal->dir;
    int r = jail_remove_tree(parent, NEW_RUN);
    if (r == 0)
        r = jail_mkdir(parent, NEW_RUN, S_IRWXU);
    if (r == 0)
        r = run->dir = jail_open_in(parent, NEW_RUN, O_PATH | O_DIRECTORY);
    if (r >= 0)
        r = run->log = jail_create(run->dir, "log", O_RDWR, PRIVATE);
    if (r >= 0)
        r = or_errno(flock(run->log, LOCK_EX));
    if (r == 0)
        r = run_renew_mark_fifo(run);
    /* Stamp 0 gets its block now, since it has to tell of a full disk. */
    if (r == 0)
        r = jail_replace_file(run->dir, "stamps", &(struct stamp){0}, sizeof(struct stamp));
    return r < 0 ? r : run_save_info(run);
}

int run_create(struct journal_run *out, const struct journal *journal, json_t *info)
{
    AUTO(run_close) struct journal_run run = {journal, 0, -1, -1, info, NULL};
    AUTO_CLOSE int counter = info ? journal_lock(journal, "next") : -ENOMEM;
    if (counter < 0)
        return counter;
    int r = fill_new_run(&run);
    if (r == 0)
        r = take_number(journal, counter, &run.id);
    if (r == 0)
        r = list_as_open(journal, run.id);
    if (r == 0)
        r = jail_rename(journal->dir, NEW_RUN, journal->dir, name_of(run.id).text, 0);
    if (r < 0) {
        (void)jail_remove_tree(journal->dir, NEW_RUN);
        return r;
    }
    *out = run;
    run = RUN_NONE;
    return 0;
}

int run_reload_info(struct journal_run *run)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    int r = jail_read_file(&(struct jail){.root = run->dir}, "run.json", MAX_INFO, &text, &size);
    if (r < 0)
        return r;
    json_auto_t *info = json_loadb(text, size, 0, NULL);
    if (!json_is_object(info))
        return -EBADMSG;
    json_decref(run->info);
    run->info = json_incref(info);
    return 0;
}

int run_save_info(const struct journal_run *run)
{
    AUTO_FREE char *text = json_dumps(run->info, JSON_ENSURE_ASCII);
    return text ? jail_replace_file(run->dir, "run.json", text, strlen(text)) : -ENOMEM;
}

int run_open(struct journal_run *out, const struct journal *journal, unsigned id,
             struct error *error)
{
    AUTO(run_close) struct journal_run run = {journal, id, -1, -1, NULL, NULL};
    run.dir = jail_open_in(journal->dir, name_of(id).text, O_PATH | O_DIRECTORY);
    if (run.dir == -ENOENT)
        return error_set(error, ENOENT,
                         "\"%s\" has no run %u\n\"wsfs log\" lists those that it has.",
                         ESCAPED(journal->store.workspace), id);
    int r = run.dir < 0 ? run.dir : run_reload_info(&run);
    if (r == 0)
        r = run.log = jail_open_in(run.dir, "log", O_RDONLY);
    if (r == -EACCES || is_shortage(r))
        return error_errno(error, r, "cannot read run %u in \"%s\"", id,
                           ESCAPED(journal->store.path));
    if (r < 0)
        return error_set(error, EBADMSG,
                         "run %u in \"%s\" is damaged: its %s cannot be read\n"
                         "\"wsfs prune %u\" removes it.",
                         id, ESCAPED(journal->store.path), run.info ? "log" : "description", id);
    *out = run;
    run = RUN_NONE;
    return 0;
}

void run_close(struct journal_run *run)
{
    close_fd(&run->log);
    close_fd(&run->dir);
    json_decref(run->info);
    *run = RUN_NONE;
}

int64_t run_get(const struct journal_run *run, const char *key)
{
    return json_integer_value(json_object_get(run->info, key));
}

void run_set(struct journal_run *run, const char *key, int64_t value)
{
    (void)json_object_set_new(run->info, key, json_integer(value));
}

bool run_has_ended(const struct journal *journal, unsigned id)
{
    char path[48];
    (void)snprintf(path, sizeof path, "%u/changes", id);
    AUTO_CLOSE int fd = jail_open(&(struct jail){.root = journal->dir}, path, O_PATH);
    return fd >= 0;
}

bool run_changed_something(const struct journal_run *run)
{
    static const char *const counts[] = {"created", "changed", "removed",    "moved", "directories",
                                         "touched", "unsaved", "incomplete", "held"};
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        if (run_get(run, counts[i]) != 0)
            return true;
    return false;
}

uint64_t run_size(const struct journal *journal, unsigned id)
{
    AUTO(run_close) struct journal_run run = RUN_NONE;
    struct error ignored;
    int64_t known = run_open(&run, journal, id, &ignored) == 0 ? run_get(&run, "bytes") : 0;
    return known > 0 ? (uint64_t)known : jail_tree_size(journal->dir, name_of(id).text);
}

int run_remove(const struct journal *journal, unsigned id)
{
    AUTO_CLOSE int dir = jail_open_in(journal->dir, name_of(id).text, O_PATH);
    if (dir < 0)
        return dir;
    AUTO_CLOSE int log = jail_open_in(dir, "log", O_RDONLY);
    if (log >= 0 && flock(log, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? -EBUSY : negative_errno();

    AUTO_CLOSE int lock = journal_lock(journal, "next");
    int r = lock < 0 ? lock : jail_remove_tree(journal->dir, OLD_RUN);
    if (r == 0)
        r = jail_rename(journal->dir, name_of(id).text, journal->dir, OLD_RUN, 0);
    run_unlist_open(journal, id);
    /* On a full disk, even a rename can fail. */
    return jail_remove_tree(journal->dir, r == 0 ? OLD_RUN : name_of(id).text);
}

static int open_saved_file(const struct journal_run *run, const struct file_state *state,
                           struct content *out)
{
    AUTO_CLOSE int fd = jail_open_in(run->dir, run_saved_name(state->content).text, O_PATH);
    struct jail_stat stat;
    int r = fd < 0 ? fd : jail_stat(fd, &stat);
    if (r < 0)
        return r == -ENOENT ? -EBADMSG : r;

    struct file_state found = file_state_of(&stat);
    found.file = state->file;
    bool is_intact = state->saved == SAVED_LINK ? file_link_number(&found) == state->content
                                                : found.size == state->size;
    if (!S_ISREG(found.mode) || !is_intact || found.size < state->size)
        return -EBADMSG;
    WIDENED_MODE(fd, found.mode, S_IRUSR);
    return content_open(out, fd, found.mode, state->size);
}

static int open_content(const struct journal_run *run, const struct file_state *state,
                        struct content *out)
{
    if (!file_state_has_content(state))
        return -ENODATA;
    if (state->saved != SAVED_INLINE)
        return S_ISREG(state->mode) ? open_saved_file(run, state, out) : -EBADMSG;

    char *data = NULL;
    size_t size = 0;
    int r = record_read_bytes(run->log, state->content, &data, &size);
    if (r < 0)
        return r;
    /* What a file was before an append is the start of what it was afterwards. */
    if (S_ISREG(state->mode) && state->size < size)
        data[size = state->size] = '\0';
    *out = (struct content){data, -1, size};
    return 0;
}

int run_open_content(const struct journal_run *run, const struct file_state *state,
                     struct content *out)
{
    if (state->source != 0)
        return run->sources->open_content(run->sources, state, out);
    return open_content(run, state, out);
}

int run_read_xattrs(const struct journal_run *run, const struct file_state *state,
                    struct xattrs *out)
{
    *out = (struct xattrs){0};
    if (state->source != 0)
        return run->sources->read_xattrs(run->sources, state, out);
    return state->xattrs ? record_read_bytes(run->log, state->xattrs, &out->data, &out->size) : 0;
}

int run_read_ranges(const struct journal_run *run, const struct file_state *state,
                    range_visitor *visit, void *context)
{
    if (state->saved != SAVED_RANGES)
        return 0;
    if (state->source != 0)
        return run->sources->read_ranges(run->sources, state, visit, context);
    return ranges_read(run->log, state->content, state->size, visit, context);
}

int run_apply_ranges(const struct journal_run *run, const struct file_state *state, int fd)
{
    return run_read_ranges(run, state, range_write, &fd);
}

int run_check_saved(const struct journal_run *run, const struct file_state *state)
{
    AUTO(xattrs_free) struct xattrs xattrs = {0};
    AUTO(content_close) struct content content = CONTENT_NONE;
    int r = run_read_xattrs(run, state, &xattrs);
    if (r < 0)
        return r;
    return file_state_has_content(state) ? run_open_content(run, state, &content)
                                         : run_read_ranges(run, state, NULL, NULL);
}
