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

static int open_latest(struct selection *selection, const struct journal *journal,
                       struct error *error)
{
    AUTO(run_list_free) struct run_list list = {0};
    int r = journal_list(journal, &list);
    if (r < 0)
        return error_errno(error, r, "cannot read the journal in \"%s\"",
                           ESCAPED(journal->store.path));

    char *const *paths = selection->paths.items;
    for (size_t i = list.count; i-- > 0; close_run(selection)) {
        bool has_ended = run_has_ended(journal, list.ids[i]);
        r = run_open(&selection->run, journal, list.ids[i], error);
        if (r == -ENOENT || (r == 0 && has_ended && !run_changed_something(&selection->run)))
            continue;
        if (r == 0)
            r = run_read_changes(&selection->run, &selection->changes, error);
        if (r < 0 || (run_changed_something(&selection->run) &&
                      (!paths || has_changed(&selection->changes, paths))))
            return r;
    }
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
