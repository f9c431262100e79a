/* wsfs held */
#include <stdio.h>
#include <string.h>

#include "held_review.h"
#include "stored.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/held_accept.h"
#include "wsfs/held_shown.h"
#include "wsfs/path.h"

enum held_verb {
    VERB_SHOW,
    VERB_ACCEPT,
    VERB_DISCARD
};

struct held_options {
    enum held_verb verb;
    char **words; /* the paths, as they were given */
    char **argv;
    const char *directory;
    bool as_json;
    bool force;
    bool only_superseded;
};

static bool is_selected(const struct held_change *change, const struct strlist *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_below(change->path, paths->items[i]))
            return true;
    return paths->count == 0;
}

static int check_path(const struct held_changes *changes, const char *path, struct error *error)
{
    const struct held_change *whole = NULL;
    for (size_t i = 0; i < changes->count; i++) {
        const struct held_change *change = &changes->items[i];
        if (path_below(change->path, path))
            return 0;
        if (change->kind == HELD_PRESENT && path_below(path, change->path))
            whole = change;
    }
    if (whole)
        return error_set(error, EINVAL,
                         "\"%s\" lies in \"%s\", which is held as a whole\nName that.",
                         ESCAPED(path), ESCAPED(whole->path));
    return path[0] == '\0'
               ? 0
               : error_set(error, ENOENT, "nothing is held at \"%s\"\n\"wsfs held\" lists what is.",
                           ESCAPED(path));
}

/* Keeps the changes that the command line means. Of one path, accepting takes only the newest. */
static int select_changes(struct held_changes *changes, const struct strlist *paths,
                          const struct held_options *options, struct error *error)
{
    for (size_t i = 0; i < paths->count; i++)
        if (check_path(changes, paths->items[i], error) < 0)
            return error_result(error);

    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++) {
        struct held_change change = changes->items[i];
        bool is_older = kept > 0 && strcmp(changes->items[kept - 1].path, change.path) == 0;
        if (is_selected(&change, paths) && !(is_older && options->verb == VERB_ACCEPT) &&
            (change.host_has_changed || !options->only_superseded))
            changes->items[kept++] = change;
        else
            free(change.path);
    }
    changes->count = kept;
    return 0;
}

static int describe(const struct held_store *held, const struct held_changes *changes, json_t *list,
                    struct error *error)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < changes->count; i++)
        r = held_describe(held, &changes->items[i], list, error);
    return r;
}

static int print_json(json_t *list, struct error *error)
{
    json_auto_t *report = json_pack("{sO}", "changes", list);
    if (json_dumpf(report, stdout, JSON_INDENT(2)) < 0 || putchar('\n') < 0)
        return error_errno(error, errno, "cannot write to standard output");
    return 0;
}

static int print_text(const struct held_store *held, const struct held_changes *changes,
                      const json_t *list, struct error *error)
{
    AUTO(output_end) struct output output = output_begin();
    held_print(list, &output);
    /* Nobody applies this patch, so it is escaped in a pipe too. */
    const struct output escaping = {.is_terminal = true, .has_colour = output.has_colour};
    AUTO(patch_free) struct patch patch = {.output = &escaping};
    int r = 0;
    for (size_t i = 0; r == 0 && i < changes->count; i++)
        r = held_add_to_patch(held, &changes->items[i], &patch, error);
    return r < 0 ? r : patch_flush(&patch, error);
}

static int show(const struct held_store *held, const struct held_changes *changes,
                const struct held_options *options, struct error *error)
{
    for (size_t i = 0; i < changes->count; i++)
        held_shown_remember(held, &changes->items[i]);
    json_auto_t *list = json_array();
    int r = describe(held, changes, list, error);
    if (r < 0)
        return r;
    return options->as_json ? print_json(list, error) : print_text(held, changes, list, error);
}

static int compare_with_path(const void *path, const void *change)
{
    return strcmp(path, ((const struct held_change *)change)->path);
}

/* One of the two is superseded. Whichever came last would overwrite the other for good. */
static int check_not_nested(const struct held_changes *changes, const char *path,
                            struct error *error)
{
    AUTO_FREE char *above = strdup(path);
    if (!above)
        return error_errno(error, ENOMEM, "cannot accept \"%s\"", ESCAPED(path));
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const struct held_change *whole =
            bsearch(above, changes->items, changes->count, sizeof *whole, compare_with_path);
        if (whole && whole->kind != HELD_REMOVED_DIR)
            return error_set(error, EEXIST,
                             "cannot accept \"%s\": another version of \"%s\" is also held\n"
                             "Discard one of them, or accept the inner one first.",
                             ESCAPED(path), ESCAPED(above));
    }
    return 0;
}

/* Refuses all changes if it refuses one. Returns whether one has never been shown. */
static int check_all(const struct held_store *held, const struct held_changes *changes, bool force,
                     struct accept_plan *plan, struct error *error)
{
    bool is_new = false;
    for (size_t i = 0; i < changes->count; i++) {
        const struct held_change *change = &changes->items[i];
        int r = held_check(held, change, force, plan, error);
        if (r == 0)
            r = check_not_nested(changes, change->path, error);
        if (r < 0)
            return r;
        r = held_shown_check(held, change);
        if (r < 0)
            return error_errno(error, r, "cannot read the held \"%s\"", ESCAPED(change->path));
        if (r == SHOWN_OTHERWISE)
            return error_set(error, ESTALE,
                             "cannot accept \"%s\": a mount has changed it since it was shown\n"
                             "Review it again with \"wsfs held\".",
                             ESCAPED(change->path));
        is_new |= r == SHOWN_NEVER;
    }
    return is_new;
}

static bool has_repository(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_true(json_object_get(json_array_get(list, i), "repository")))
            return true;
    return false;
}

static int confirm(struct error *error)
{
    char answer[16] = "";
    (void)fputs("wsfs: accept this? [y/N] ", stderr);
    if (fgets(answer, sizeof answer, stdin) && (answer[0] == 'y' || answer[0] == 'Y'))
        return 0;
    return error_set(error, ECANCELED, "nothing was accepted");
}

/* Shows what was never shown, and any repository. */
static int show_first(const struct held_store *held, const struct held_changes *changes,
                      const struct held_options *options, struct accept_plan *plan,
                      struct error *error)
{
    int is_new = check_all(held, changes, options->force, plan, error);
    json_auto_t *list = json_array();
    int r = is_new < 0 ? is_new : describe(held, changes, list, error);
    if (r < 0 || options->as_json)
        return r < 0 ? r : print_json(list, error);
    if (!is_new && !has_repository(list))
        return 0;

    /* A pager takes standard output over. */
    bool asks = is_new && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    r = print_text(held, changes, list, error);
    (void)fflush(stdout);
    if (r == 0 && asks)
        r = confirm(error);
    /* The host may have changed a file while this waited. */
    return r < 0 || check_all(held, changes, options->force, NULL, error) < 0 ? error_result(error)
                                                                              : 0;
}

static void print_count(const char *verb, size_t count, unsigned run)
{
    (void)fprintf(stderr, "wsfs: %s %zu change%s.", verb, count, count == 1 ? "" : "s");
    if (run != 0)
        (void)fprintf(stderr, " \"wsfs undo %u\" takes that back.", run);
    (void)fputc('\n', stderr);
}

/* Drops what is in the workspace now, and names the rest. Returns how many are accepted. */
static size_t drop_accepted(const struct held_store *held, const struct held_changes *changes,
                            const struct accept_plan *plan)
{
    size_t done = 0;
    for (size_t i = changes->count; i-- > 0;) {
        const struct held_change *change = &changes->items[i];
        struct error error;
        int r = held_accept_result(plan, i, &error);
        if (r == 0 && (r = held_store_drop(held, change)) < 0)
            error_format_errno(&error, r, "accepted \"%s\", but cannot drop it from the store",
                               ESCAPED(change->path));
        if (r < 0)
            error_print(&error);
        else
            held_shown_forget(held, change);
        done += r == 0;
    }
    return done;
}

static int accept_all(const struct held_store *held, const struct journal *journal,
                      const struct held_changes *changes, const struct held_options *options,
                      struct error *error)
{
    AUTO(accept_plan_free) struct accept_plan plan = {0};
    int r = show_first(held, changes, options, &plan, error);
    if (r < 0)
        return r;
    AUTO_CLOSE int lock = journal_lock(journal, "undo");
    if (lock < 0)
        return error_errno(error, lock, "cannot write the journal in \"%s\"",
                           ESCAPED(journal->store.path));
    AUTO(restorer_free)
    struct restorer restorer = {.journal = journal,
                                .description.command = options->argv,
                                .ignores_writers = options->force};
    restorer_sweep(&restorer);
    r = held_accept(held, &plan, &restorer, error);
    size_t done = r == 0 ? drop_accepted(held, changes, &plan) : 0;
    unsigned run = restorer_end(&restorer);
    for (size_t i = 0; i < restorer.kept.count; i++)
        (void)fprintf(stderr, "wsfs: two versions of a file were saved at once. One is \"%s\".\n",
                      ESCAPED(restorer.kept.items[i]));
    if (done > 0)
        print_count("accepted", done, run);
    if (r == 0 && done < changes->count)
        return error_set(error, ESTALE, "%zu of %zu changes could not be accepted",
                         changes->count - done, changes->count);
    return r;
}

static int discard_all(const struct held_store *held, const struct held_changes *changes,
                       const struct held_options *options, struct error *error)
{
    json_auto_t *list = json_array();
    int r = options->as_json ? describe(held, changes, list, error) : 0;
    for (size_t i = changes->count; r == 0 && i-- > 0;) {
        r = held_store_discard(held, &changes->items[i]);
        if (r < 0)
            return error_errno(error, r, "cannot discard \"%s\"", ESCAPED(changes->items[i].path));
        held_shown_forget(held, &changes->items[i]);
    }
    if (r == 0)
        print_count("discarded", changes->count, 0);
    return r == 0 && options->as_json ? print_json(list, error) : r;
}

static int report_nothing(const struct held_options *options, struct error *error)
{
    json_auto_t *none = json_array();
    if (options->as_json)
        return print_json(none, error);
    (void)fputs("wsfs: nothing is held.\n", stderr);
    return 0;
}

static int open_held(struct stored *stored, struct held_store *held,
                     const struct held_options *options, struct error *error)
{
    int r = held_store_open(held, &stored->store, &stored->workspace, false, error);
    if (r < 0 || options->verb == VERB_SHOW)
        return r;
    r = held_store_take(held);
    if (r == -EBUSY)
        return error_set(error, r,
                         "\"%s\" is mounted with --hold, so what is held can still change\n"
                         "End that run or mount first. \"wsfs status\" lists them.",
                         ESCAPED(stored->path));
    if (r < 0)
        return error_errno(error, r, "cannot lock the held changes");
    if (options->verb == VERB_DISCARD)
        return 0;
    held->store = &stored->journal.store;
    return journal_open(&stored->journal, &stored->store, &stored->workspace, true, error);
}

static int run_held(const struct held_options *options, struct error *error)
{
    AUTO_STORED(stored);
    AUTO(held_store_close) struct held_store held = HELD_STORE_NONE;
    AUTO(held_changes_free) struct held_changes changes = {0};
    AUTO(strlist_free) struct strlist paths = {0};
    int r = stored_open(&stored, options->directory, error);
    if (r == -ENOENT && stored.start && !options->words[0])
        return report_nothing(options, error);
    if (r == 0)
        r = stored_resolve_paths(&stored, options->words, &paths, error);
    if (r < 0)
        return r;

    r = open_held(&stored, &held, options, error);
    if (r == 0)
        r = held_store_list(&held, &changes, error);
    if (r == 0 || (r == -ENOENT && held.dir < 0))
        r = select_changes(&changes, &paths, options, error);
    if (r < 0 || changes.count == 0)
        return r < 0 ? r : report_nothing(options, error);

    if (options->verb == VERB_ACCEPT)
        return accept_all(&held, &stored.journal, &changes, options, error);
    return (options->verb == VERB_SHOW ? show : discard_all)(&held, &changes, options, error);
}

int command_held(int argc, char **argv)
{
    struct held_options options = {0};
    const struct cli_option own[] = {
        OPTION_DIRECTORY(&options.directory),
        {"json", 0, NULL, "describe the changes as JSON", .flag = &options.as_json},
        {"superseded", 0, NULL, "only what the host has changed since it was held",
         .flag = &options.only_superseded},
        {"force", 0, NULL, "accept: replace a file that the host has changed, or has hidden",
         .flag = &options.force},
        {0},
    };
    const struct cli_command command = {
        .name = "wsfs held",
        .usage = "[-C DIR] [--json] [--superseded] [accept [--force] | discard] [PATH...]",
        .summary =
            "Shows the changes that --hold has kept from the workspace, at or below each PATH.\n"
            "\"accept\" writes them to the workspace, and \"discard\" drops them for good.",
        .options = own,
        .max_operands = SIZE_MAX,
    };
    AUTO(cli_arguments_free) struct cli_arguments arguments;
    int status = cli_parse(&command, argc, argv, &arguments);
    if (status != CLI_PROCEED)
        return status;

    static char *none[] = {NULL};
    options.words = arguments.operands.count > 0 ? arguments.operands.items : none;
    if (options.words[0] && strcmp(options.words[0], "accept") == 0)
        options.verb = VERB_ACCEPT;
    else if (options.words[0] && strcmp(options.words[0], "discard") == 0)
        options.verb = VERB_DISCARD;
    if (options.verb != VERB_SHOW)
        options.words++;

    struct error error;
    if (options.force && options.verb != VERB_ACCEPT) {
        error_format(&error, EINVAL, "--force goes with \"accept\"");
        return cli_usage_error(&command, &error);
    }
    AUTO(strlist_free) struct strlist words = {0};
    int r = strlist_add(&words, "wsfs");
    for (int i = 0; r == 0 && i < argc; i++)
        r = strlist_add(&words, argv[i]);
    options.argv = words.items;
    r = r < 0 ? error_errno(&error, r, "cannot read the arguments") : run_held(&options, &error);
    (void)fflush(stdout);
    return r < 0 ? cli_fail(&error) : EXIT_SUCCESS;
}
