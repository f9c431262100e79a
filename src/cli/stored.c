#include "stored.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/journal_ending.h"
#include "wsfs/path.h"

int stored_open(struct stored *stored, const char *directory, struct error *error)
{
    if (!directory)
        directory = ".";
    if (!(stored->start = realpath(directory, NULL)))
        return error_errno(error, negative_errno(), "cannot open \"%s\"", ESCAPED(directory));
    int r = store_find(&stored->store, &stored->workspace, stored->start, error);
    stored->path = stored->store.workspace;
    return r;
}

int stored_open_journal(struct stored *stored, const char *directory, struct error *error)
{
    int r = stored_open(stored, directory, error);
    if (r == 0)
        r = journal_open(&stored->journal, &stored->store, &stored->workspace, false, error);
    if (r == 0)
        journal_end_killed_runs(&stored->journal);
    return r;
}

void stored_close(struct stored *stored)
{
    journal_close(&stored->journal);
    store_close(&stored->store);
    close_fd(&stored->workspace.root);
    free(take_pointer(&stored->start));
}

/* Appends the components of PATH to OUT, as text: what it names may be gone. */
static void append_components(char *out, const char *path)
{
    size_t length = 0;
    for (const char *name; (name = path_next(&path, &length));) {
        char *end = out + strlen(out);
        if (length != 2 || strncmp(name, "..", 2) != 0)
            (void)snprintf(end, length + sizeof "/", "/%s", name);
        else if (end > out)
            *strrchr(out, '/') = '\0';
    }
}

int stored_resolve_paths(const struct stored *stored, char *const *words, struct strlist *out,
                         struct error *error)
{
    for (char *const *word = words; word && *word; word++) {
        if (**word == '\0')
            return error_set(error, EINVAL, "a path is empty\nWrite \".\" for this directory.");
        AUTO_FREE char *path = calloc(1, strlen(stored->start) + strlen(*word) + sizeof "//");
        if (!path)
            return error_errno(error, ENOMEM, "cannot read the paths");
        if (**word != '/')
            append_components(path, stored->start);
        append_components(path, *word);

        const char *below = path_below(path, stored->path);
        if (!below)
            return error_set(error, EINVAL, "\"%s\" is outside the workspace \"%s\"",
                             ESCAPED(*word), ESCAPED(stored->path));
        if (strlist_add(out, below) < 0)
            return error_errno(error, ENOMEM, "cannot read the paths");
    }
    return 0;
}

int run_id_parse(const char *text, unsigned *out, struct error *error)
{
    unsigned long id = strtoul(text, NULL, 10);
    if (text[strspn(text, "0123456789")] != '\0' || id == 0 || id >= INT_MAX)
        return error_set(error, EINVAL,
                         "\"%s\" is not the number of a run\n"
                         "\"wsfs log\" lists the runs. Put \"--\" before a path.",
                         ESCAPED(text));
    *out = (unsigned)id;
    return 0;
}

int selection_parse(const struct cli_arguments *arguments, unsigned *id, struct error *error)
{
    const struct strlist *operands = &arguments->operands;
    *id = 0;
    if (operands->count > 0 && run_id_parse(operands->items[0], id, error) < 0)
        return error_result(error);
    if (operands->count > 1)
        return error_set(error, EINVAL,
                         "unexpected operand \"%s\"\nName one run, and put \"--\" before a path.",
                         ESCAPED(operands->items[1]));
    return 0;
}

static bool has_changed(const struct change_list *changes, char *const *paths)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct path_change *change = changes->items[i];
        if ((path_is_changed(change) || path_is_touched(change)) && path_is_selected(change, paths))
            return true;
    }
    return false;
}

static void close_run(struct selection *selection)
{
    change_list_free(&selection->changes);
    run_close(&selection->run);
}

/* Whether RUN, whose number is lower, went on after LATEST and may have changed something then. */
static bool may_be_later(const struct journal_run *run, bool has_ended,
                         const struct journal_run *latest)
{
    /* If it seems to have started later, the clock has been set back. */
    return run_get(run, "started") <= run_get(latest, "started") &&
           (!has_ended || run_get(run, "last_change") > run_get(latest, "last_change"));
}

/* Makes run ID the selection's if it has changed one of the paths, and did so after the run that
 * the selection has, if any. */
static int open_if_later(struct selection *selection, const struct journal *journal, unsigned id,
                         struct error *error)
{
    AUTO(close_run) struct selection other = {.run = RUN_NONE};
    const struct journal_run *latest = selection->run.id != 0 ? &selection->run : NULL;
    char *const *paths = selection->paths.items;
    bool has_ended = run_has_ended(journal, id);
    int r = run_open(&other.run, journal, id, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    if ((has_ended && !run_changed_something(&other.run)) ||
        (latest && !may_be_later(&other.run, has_ended, latest)))
        return 0;
    r = run_read_changes(&other.run, &other.changes, error);
    if (r < 0 || !run_changed_something(&other.run) ||
        (paths && !has_changed(&other.changes, paths)) ||
        (latest && !may_be_later(&other.run, true, latest)))
        return r;
    close_run(selection);
    selection->run = other.run;
    selection->changes = other.changes;
    other = (struct selection){.run = RUN_NONE};
    return 0;
}

/* Runs are numbered as they start, and a mount's run goes on after an undo that started later. */
static int open_latest(struct selection *selection, const struct journal *journal,
                       struct error *error)
{
    AUTO(run_list_free) struct run_list list = {0};
    int r = journal_list(journal, &list);
    if (r < 0)
        return error_errno(error, r, "cannot read the journal in \"%s\"",
                           ESCAPED(journal->store.path));
    for (size_t i = list.count; i-- > 0;) {
        r = open_if_later(selection, journal, list.ids[i], error);
        if (r < 0 && selection->run.id == 0)
            return r;
    }
    if (selection->run.id != 0)
        return 0;

    char *const *paths = selection->paths.items;
    if (paths)
        return error_set(error, ENOENT, "no recorded run has changed \"%s\"%s", ESCAPED(paths[0]),
                         paths[1] ? ", or the other paths" : "");
    return error_set(error, ENOENT, "no recorded run has changed anything in \"%s\"",
                     ESCAPED(journal->store.workspace));
}

int selection_open(struct selection *selection, const struct journal *journal, unsigned id,
                   struct error *error)
{
    close_run(selection);
    int r = id == 0 ? open_latest(selection, journal, error)
                    : run_open(&selection->run, journal, id, error);
    if (r == 0 && id != 0)
        r = run_read_changes(&selection->run, &selection->changes, error);

    for (size_t i = 0; r == 0 && i < selection->paths.count; i++) {
        char *path = selection->paths.items[i];
        if (path[0] != '\0' && !has_changed(&selection->changes, (char *[]){path, NULL}))
            return error_set(error, ENOENT,
                             "run %u has not changed \"%s\"\n"
                             "\"wsfs diff %u --stat\" lists what it has.",
                             selection->run.id, ESCAPED(path), selection->run.id);
    }
    return r;
}

void selection_free(struct selection *selection)
{
    close_run(selection);
    strlist_free(&selection->paths);
}
