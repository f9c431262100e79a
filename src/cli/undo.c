/* wsfs undo */
#include <stdio.h>
#include <string.h>

#include "output.h"
#include "stored.h"
#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/escape.h"
#include "wsfs/held_undo.h"
#include "wsfs/journal_ending.h"
#include "wsfs/journal_held.h"
#include "wsfs/run_text.h"

#define PROGRESS_DELAY (500 * MILLISECOND)
#define PROGRESS_INTERVAL (100 * MILLISECOND)

struct undo_options {
    const char *directory;
    unsigned id; /* or 0 */
    bool dry_run;
    bool force;
};

struct undo_report {
    const struct change_list *changes;
    bool dry_run;
    bool is_forced;
    bool has_paths;
    size_t restored;
    size_t removed;
    size_t directories;
    struct strlist skipped[UNDO_FAILED + 1]; /* by verdict; escaped */
    struct strlist kept;                     /* escaped */
    int64_t next_progress;                   /* or 0 for never */
    bool shows_progress;
};

static const char *const reasons[] = {
    [UNDO_THEIRS] = "that you changed during the run, and gave back your version",
    [UNDO_FREED] = "of the run's without saving, since the disk was full",
    [UNDO_LINKED] = "as a copy, while another hard link to the file, which wsfs cannot reach, "
                    "keeps the run's change",
    [UNDO_EDITED] = "that you have changed since",
    [UNDO_IN_USE] = "that a program has open for writing",
    [UNDO_NOT_EMPTY] = "that would not be empty",
    [UNDO_DEPENDS] = "that can go back only with another that is skipped",
    [UNDO_REPOSITORY] = "of git's, since a repository's refs and index go back together",
    [UNDO_UNSAVED] = "that the journal could not save",
    [UNDO_FAILED] = "that could not be restored",
};

static const char *verb_for(enum undo_verdict verdict, bool dry_run)
{
    if (verdict == UNDO_FREED)
        return "Dropped";
    if (verdict == UNDO_LINKED)
        return dry_run ? "Would restore" : "Restored";
    return dry_run ? "Would skip" : "Skipped";
}

static void take_kept(void *context, const char *path)
{
    char escaped[4 * JOURNAL_MAX_PATH];
    escape_text(escaped, sizeof escaped, path);
    (void)strlist_add(&((struct undo_report *)context)->kept, escaped);
}

static void show_progress(void *context, size_t done, size_t total)
{
    struct undo_report *report = context;
    if (report->next_progress == 0 || clock_now() < report->next_progress)
        return;
    report->next_progress = clock_now() + PROGRESS_INTERVAL;
    report->shows_progress = true;
    (void)fprintf(stderr, "\rwsfs: restoring %zu of %zu", done, total);
}

static void take_verdict(void *context, const struct path_change *change, enum undo_verdict verdict,
                         int failure)
{
    struct undo_report *report = context;
    const struct change_record *record = &change->record;
    const char *name = path_in_workspace(change->path);
    const char *remark = path_is_held(change) ? " (held)" : "";
    if (verdict == UNDO_RESTORE && held_place_of(change->path).is_record &&
        !held_change_verb(report->changes, change))
        return;
    if (verdict != UNDO_RESTORE) {
        char path[4 * JOURNAL_MAX_PATH];
        escape_text(path, sizeof path, name[0] != '\0' ? name : ".");
        (void)strlist_addf(&report->skipped[verdict], "%s%s%s%s%s", path, remark,
                           failure ? " (" : "", failure ? journal_failure_text(failure) : "",
                           failure ? ")" : "");
        if (verdict != UNDO_FREED && verdict != UNDO_LINKED)
            return;
    }

    if (record->before.mode != 0 && !S_ISDIR(record->before.mode))
        report->restored++;
    else if (record->after.mode != 0 && !S_ISDIR(record->after.mode))
        report->removed++;
    else
        report->directories++;
    if (report->dry_run) {
        printf("%-8s", record->before.mode != 0 ? "restore" : "remove");
        output_path(name);
        puts(remark);
    }
}

static void print_done(const struct undo_report *report)
{
    const char *restored = report->dry_run ? "would restore" : "restored";
    if (report->restored == 0 && report->removed > 0)
        (void)fprintf(stderr, "wsfs: %s %zu new file%s.",
                      report->dry_run ? "would remove" : "removed", report->removed,
                      plural((int64_t)report->removed));
    else if (report->removed > 0)
        (void)fprintf(stderr, "wsfs: %s %zu file%s and %s %zu.", restored, report->restored,
                      plural((int64_t)report->restored), report->dry_run ? "remove" : "removed",
                      report->removed);
    else if (report->restored == 0 && report->directories > 0)
        (void)fprintf(stderr, "wsfs: %s %zu director%s.", restored, report->directories,
                      report->directories == 1 ? "y" : "ies");
    else
        (void)fprintf(stderr, "wsfs: %s %zu file%s.", restored, report->restored,
                      plural((int64_t)report->restored));
}

/* Returns whether anything was skipped. */
static bool print_report(const struct undo_report *report, unsigned id)
{
    (void)fflush(stdout);
    print_done(report);
    const char *separator = " ";
    bool has_skipped = false;
    for (enum undo_verdict verdict = UNDO_THEIRS; verdict <= UNDO_FAILED; verdict++) {
        const struct strlist *paths = &report->skipped[verdict];
        if (paths->count == 0)
            continue;
        (void)fprintf(stderr, "%s%s %zu %s:", separator, verb_for(verdict, report->dry_run),
                      paths->count, reasons[verdict]);
        for (size_t i = 0; i < paths->count; i++)
            (void)fprintf(stderr, "%s%s", paths->count > 1 ? "\n        " : " ", paths->items[i]);
        separator = "\n      ";
        has_skipped |= verdict != UNDO_FREED;
    }
    for (size_t i = 0; i < report->kept.count; i++, has_skipped = true)
        (void)fprintf(stderr, "\n      Kept a version whose path was taken meanwhile: %s",
                      report->kept.items[i]);
    if (!report->is_forced &&
        report->skipped[UNDO_EDITED].count + report->skipped[UNDO_THEIRS].count > 0)
        (void)fprintf(stderr, "\n      \"wsfs undo %u --force%s\" takes your changes back too.", id,
                      report->has_paths ? " -- PATH..." : "");
    (void)fputc('\n', stderr);
    return has_skipped;
}

/* Whoever repeats an undo that was interrupted, or adds --force to one that skipped something,
 * means the same run again, unless the LATEST has changed something since. Returns that run, or 0.
 */
static unsigned find_unfinished(const struct journal *journal, const struct journal_run *latest,
                                const struct undo_options *options)
{
    AUTO(run_list_free) struct run_list list = {0};
    (void)journal_list(journal, &list);
    for (size_t i = list.count; i-- > 0;) {
        AUTO(run_close) struct journal_run run = RUN_NONE;
        struct error ignored;
        if (run_open(&run, journal, list.ids[i], &ignored) < 0 ||
            (latest->id < run.id && run_get(latest, "last_change") > run_get(&run, "started")))
            return 0;
        unsigned undone = (unsigned)run_get(&run, "undoes");
        if (undone != 0 &&
            (!run_get(&run, "finished") || (options->force && run_get(&run, "skipped") > 0)))
            return undone;
        if (run_changed_something(&run))
            return 0;
    }
    return 0;
}

static int select_run(struct selection *selection, const struct journal *journal,
                      const struct undo_options *options, struct error *error)
{
    unsigned id = options->id;
    int r = selection_open(selection, journal, id, error);
    if (id == 0 && (r < 0 || run_has_ended(journal, selection->run.id)) &&
        (id = find_unfinished(journal, &selection->run, options)) != 0)
        r = selection_open(selection, journal, id, error);
    if (r < 0 || options->dry_run || !run_goes_on(&selection->run))
        return r;
    r = run_mark(&selection->run, "", error);
    return r < 0 ? r : selection_open(selection, journal, selection->run.id, error);
}

static int describe_undo(const struct selection *selection, const struct undo_options *options,
                         struct strlist *command)
{
    int r = strlist_add(command, "wsfs") | strlist_add(command, "undo") |
            strlist_addf(command, "%u", selection->run.id);
    if (options->force)
        r |= strlist_add(command, "--force");
    if (selection->paths.count > 0)
        r |= strlist_add(command, "--");
    for (size_t i = 0; i < selection->paths.count; i++)
        r |= strlist_add(command, selection->paths.items[i][0] ? selection->paths.items[i] : ".");
    return r;
}

/* Returns the exit status, or -errno. */
static int undo_selection(struct selection *selection, const struct undo_options *options,
                          struct error *error)
{
    AUTO(strlist_free) struct strlist command = {0};
    if (describe_undo(selection, options, &command) < 0)
        return error_errno(error, ENOMEM, "cannot undo run %u", selection->run.id);
    struct undo_report report = {
        .changes = &selection->changes,
        .dry_run = options->dry_run,
        .is_forced = options->force,
        .has_paths = selection->paths.count > 0,
        .next_progress = isatty(STDERR_FILENO) ? clock_now() + PROGRESS_DELAY : 0,
    };
    const struct undo_request request = {
        .run = &selection->run,
        .changes = &selection->changes,
        .paths = selection->paths.items,
        .force = options->force,
        .dry_run = options->dry_run,
        .command = command.items,
        .report = take_verdict,
        .kept = take_kept,
        .progress = show_progress,
        .context = &report,
    };
    int r = held_undo_run(&request, error);
    if (report.shows_progress)
        (void)fputs("\r\033[K", stderr);
    if (r >= 0)
        r = print_report(&report, selection->run.id) ? EXIT_FAILURE : EXIT_SUCCESS;
    for (size_t i = 0; i < ARRAY_SIZE(report.skipped); i++)
        strlist_free(&report.skipped[i]);
    strlist_free(&report.kept);

    int incomplete = (int)run_get(&selection->run, "incomplete");
    if (r >= 0 && incomplete != 0)
        return error_set(error, incomplete,
                         "some changes of run %u were not recorded, and stay: %s",
                         selection->run.id, journal_failure_text(incomplete));
    return r;
}

static int undo_in_workspace(const struct undo_options *options, char *const *words,
                             struct error *error)
{
    AUTO_STORED(stored);
    AUTO_SELECTION(selection);
    if (stored_open_journal(&stored, options->directory, error) < 0 ||
        stored_resolve_paths(&stored, words, &selection.paths, error) < 0)
        return error_result(error);

    AUTO_CLOSE int lock = options->dry_run ? -1 : journal_lock(&stored.journal, "undo");
    if (lock < 0 && !options->dry_run)
        return error_set(error, lock,
                         "cannot write the journal in \"%s\": %s\n"
                         "An undo saves what it replaces, so nothing was changed.",
                         ESCAPED(stored.journal.store.path), strerror(-lock));
    int r = select_run(&selection, &stored.journal, options, error);
    if (r == 0)
        r = undo_selection(&selection, options, error);
    return r;
}

int command_undo(int argc, char **argv)
{
    struct undo_options options = {0};
    const struct cli_option own[] = {
        OPTION_DIRECTORY(&options.directory),
        {"dry-run", 'n', NULL, "list what would be done", .flag = &options.dry_run},
        {"force", 0, NULL, "also take back paths that you have changed", .flag = &options.force},
        {0},
    };
    const struct cli_command command = {
        .name = "wsfs undo",
        .usage = "[-C DIR] [RUN] [-n] [--force] [-- PATH...]",
        .summary = "Takes back what RUN changed, by default the last that changed something.\n"
                   "An undo is a run too, so it can be undone. Exits 1 if it skips anything.",
        .options = own,
        .max_operands = SIZE_MAX,
        .takes_command = true,
    };
    AUTO(cli_arguments_free) struct cli_arguments arguments;
    int status = cli_parse(&command, argc, argv, &arguments);
    if (status != CLI_PROCEED)
        return status;

    struct error error;
    if (selection_parse(&arguments, &options.id, &error) < 0)
        return cli_usage_error(&command, &error);
    status = undo_in_workspace(&options, arguments.command, &error);
    return status < 0 ? cli_fail(&error) : status;
}
