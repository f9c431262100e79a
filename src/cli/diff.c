/* wsfs diff */
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "diff_json.h"
#include "git_summary.h"
#include "patch.h"
#include "wsfs/cleanup.h"
#include "wsfs/journal_held.h"
#include "wsfs/run_text.h"

#define SHORT_OBJECT_NAME 12

struct diff {
    const struct selection *selection;
    struct run_contents contents;
    struct patch patch;
    size_t missing; /* files whose content cannot be shown */
    struct error *error;
};

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_ref_value(const char *value)
{
    bool is_object = value && value[strspn(value, "0123456789abcdef")] == '\0';
    printf("%.*s", is_object ? SHORT_OBJECT_NAME : INT_MAX, value ? value : "none");
}

static void begin_git_line(const struct output *output, const json_t *repository)
{
    const char *path = text_of(repository, "path");
    printf("%s# %s: ", output_colour(output, COLOUR_YELLOW), path[0] != '\0' ? path : ".");
}

static void print_repository(const struct output *output, const json_t *repository)
{
    static const char *const counts[][2] = {
        {"objects_added", "object files added"},
        {"objects_removed", "object files removed"},
        {"logs_and_state", "logs and state files changed"},
    };
    const json_t *refs = json_object_get(repository, "refs");
    for (size_t i = 0; i < json_array_size(refs); i++) {
        const json_t *ref = json_array_get(refs, i);
        begin_git_line(output, repository);
        printf("%s: ", text_of(ref, "name"));
        print_ref_value(text_of(ref, "before"));
        printf(" -> ");
        print_ref_value(text_of(ref, "after"));
        puts(output_colour(output, COLOUR_NONE));
    }

    begin_git_line(output, repository);
    printf("index %s",
           json_is_true(json_object_get(repository, "index")) ? "changed" : "unchanged");
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        json_int_t count = json_integer_value(json_object_get(repository, counts[i][0]));
        if (count != 0)
            printf(", %s: %lld", counts[i][1], count);
    }
    puts(output_colour(output, COLOUR_NONE));
}

__attribute__((format(printf, 3, 4))) static int note(struct diff *self, const char *path,
                                                      const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return patch_add_note(&self->patch, path, text, self->error);
}

static int note_missing(struct diff *self, const struct path_change *old, bool remains, int cause)
{
    const struct file_state *before = &old->record.before;
    const char *verb = before->mode == 0 ? "created" : remains ? "changed" : "removed";
    self->missing++;
    if (before->saved == SAVE_FAILED)
        return note(self, old->path, "%s, and NOT SAVED: %s", verb,
                    journal_failure_text(file_state_failure(before)));
    return note(self, old->path, "%s, but cannot be shown: %s", verb,
                cause == -ENODATA ? "it has changed again since" : journal_failure_text(-cause));
}

/* A directory that holds something comes and goes with that. */
static bool is_implied(const struct diff *self, size_t at)
{
    const struct change_list *changes = &self->selection->changes;
    const char *path = changes->items[at]->path;
    size_t length = strlen(path);
    while (++at < changes->count && strncmp(changes->items[at]->path, path, length) == 0)
        if (changes->items[at]->path[length] == '/')
            return true;
    return false;
}

static int note_types(struct diff *self, size_t at)
{
    const struct path_change *change = self->selection->changes.items[at];
    const struct file_state *states[] = {&change->record.before, &change->record.after};
    int r = 0;
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(states); i++)
        if (states[i]->mode != 0 && !file_state_is_file_or_link(states[i]) &&
            !is_same_type(states[0]->mode, states[1]->mode) &&
            !(S_ISDIR(states[i]->mode) && is_implied(self, at)))
            r = note(self, change->path, "%s %s", file_type_name(states[i]->mode),
                     i == 0 ? "removed" : "created");
    return r;
}

static int note_attributes(struct diff *self, const char *path, const struct file_state *before,
                           const struct file_state *after)
{
    if (before->mode == 0 || !is_same_type(before->mode, after->mode))
        return 0;
    uint32_t bits = before->mode ^ after->mode;
    bool patch_says_it = S_ISREG(after->mode) && !self->patch.is_stat && (bits & S_IXUSR) &&
                         !(bits & ~(uint32_t)(S_IXUSR | S_IXGRP | S_IXOTH));
    int r = 0;
    if (bits != 0 && !patch_says_it)
        r = note(self, path, "mode %04o -> %04o", before->mode & ALLPERMS, after->mode & ALLPERMS);
    if (r == 0 && (before->uid != after->uid || before->gid != after->gid))
        r = note(self, path, "owner %u:%u -> %u:%u", before->uid, before->gid, after->uid,
                 after->gid);
    if (r == 0 && digests_differ(&before->xattr_hash, &after->xattr_hash))
        r = note(self, path, "extended attributes changed");
    return r;
}

static mode_t mode_in_patch(const struct file_state *state)
{
    return file_state_is_file_or_link(state) ? state->mode : 0;
}

/* OLD and NEW are one change, or the two ends of a move. */
static int add_file(struct diff *self, const struct path_change *old, const struct path_change *new)
{
    const struct file_state *before = &old->record.before;
    const struct file_state *after = &new->record.after;
    struct patch_side sides[] = {{old->path, mode_in_patch(before), NULL},
                                 {new->path, mode_in_patch(after), NULL}};
    if (sides[0].mode == 0 && sides[1].mode == 0)
        return 0;
    bool has_same_content = old == new
                                ? old->record.flags &PATH_SAME_CONTENT
                                : before->version == after->version &&
                                      (before->saved == SAVED_NOTHING || S_ISLNK(after->mode));
    if (has_same_content && old == new && !((before->mode ^ after->mode) & S_IXUSR))
        return 0;
    /* "git apply" refuses a whole patch that has such a path. */
    if (new->record.git != 0 && !self->patch.is_stat &&
        (!self->patch.output->is_terminal || after->mode == 0))
        return note(self, new->path, "%s",
                    before->mode == 0  ? "created"
                    : after->mode == 0 ? "removed"
                                       : "changed");

    AUTO(content_close) struct content old_content = CONTENT_NONE;
    AUTO(content_close) struct content new_content = CONTENT_NONE;
    int r = 0;
    if (!has_same_content && sides[0].mode != 0)
        r = run_content_before(&self->contents, old, sides[0].content = &old_content);
    if (!has_same_content && sides[1].mode != 0 && r == 0)
        r = run_content_after(&self->contents, new, sides[1].content = &new_content);
    if (r < 0)
        return note_missing(self, old, after->mode != 0, r);
    /* A header with nothing after it is no valid patch. */
    if (old == new &&is_same_type(before->mode, after->mode) && !has_same_content &&
        !((before->mode ^ after->mode) & S_IXUSR) && content_equals(&old_content, &new_content) > 0)
        return 0;
    return patch_add(&self->patch, sides[0], sides[1], self->error);
}

/* Never as a hunk: "git apply" would write it to the workspace without a review. */
static int note_held(struct diff *self, const struct path_change *change)
{
    const char *verb = held_change_verb(&self->selection->changes, change);
    if (!verb || !path_is_selected(change, self->selection->paths.items))
        return 0;
    return note(self, path_in_workspace(change->path), "%s (held)%s", verb,
                change->record.before.saved == SAVE_FAILED ? ", and NOT SAVED" : "");
}

static int add_change(struct diff *self, size_t at)
{
    const struct path_change *change = self->selection->changes.items[at];
    if (path_is_held(change))
        return note_held(self, change);
    if (!path_is_changed(change) || !path_is_selected(change, self->selection->paths.items) ||
        git_summary_covers(change) || run_moved_to(&self->contents, change))
        return 0;
    const struct path_change *from = run_moved_from(&self->contents, change);
    if (!from)
        from = change;

    int r = note_types(self, at);
    if (r == 0 && (change->record.flags & PATH_EDITED))
        r = note(self, change->path, "also changed on the host during the run");
    if (r == 0 && from->record.before.saved == SAVE_FAILED)
        return note_missing(self, from, change->record.after.mode != 0, -ENODATA);
    if (r == 0)
        r = note_attributes(self, change->path, &from->record.before, &change->record.after);
    return r < 0 ? r : add_file(self, from, change);
}

static void print_totals(const struct diff *self)
{
    char changes[256];
    run_describe_changes(&self->selection->run, changes, sizeof changes);
    if (!self->selection->paths.items)
        printf("Run %u %s. ", self->selection->run.id, changes);
    printf("Lines: +%" PRIu64 " -%" PRIu64 "\n", self->patch.insertions, self->patch.deletions);
}

static int print_patch(struct diff *self, const json_t *git)
{
    AUTO(output_end) struct output output = output_begin();
    self->patch.output = &output;
    for (size_t i = 0; i < json_array_size(git); i++)
        print_repository(&output, json_array_get(git, i));

    int r = 0;
    for (size_t i = 0; r == 0 && i < self->selection->changes.count && !ferror(stdout); i++)
        r = add_change(self, i);
    if (r == 0)
        r = patch_flush(&self->patch, self->error);
    if (r == 0 && self->patch.is_stat)
        print_totals(self);
    patch_free(&self->patch);
    self->patch.output = NULL;

    size_t lacking = self->missing + self->patch.left_out;
    if (r == 0 && lacking > 0 && !output.is_terminal && !self->patch.is_stat)
        return error_set(self->error, ENODATA,
                         "the patch lacks %zu file%s\nIts lines that begin with \"#\" say why.",
                         lacking, plural((int64_t)lacking));
    return r;
}

static int show(const struct selection *selection, bool as_stat, bool as_json, struct error *error)
{
    struct diff self = {.selection = selection, .patch.is_stat = as_stat, .error = error};
    char *const *paths = selection->paths.items;
    int r = run_contents_init(&self.contents, &selection->run, &selection->changes, paths);
    json_auto_t *git = r < 0 ? NULL : git_summary(&self.contents, &selection->changes, paths);
    if (!git || (as_json && diff_print_json(selection, &self.contents, git) < 0))
        r = error_errno(error, ENOMEM, "cannot show run %u", selection->run.id);
    else if (!as_json)
        r = print_patch(&self, git);
    run_contents_free(&self.contents);

    int incomplete = (int)run_get(&selection->run, "incomplete");
    if (r == 0 && incomplete != 0)
        return error_set(error, incomplete, "some changes of run %u were not recorded: %s",
                         selection->run.id, journal_failure_text(incomplete));
    return r;
}

int command_diff(int argc, char **argv)
{
    const char *directory = NULL;
    bool as_stat = false;
    bool as_json = false;
    const struct cli_option options[] = {
        OPTION_DIRECTORY(&directory),
        {"stat", 0, NULL, "print one line for each path", .flag = &as_stat},
        {"json", 0, NULL, "list the changes as JSON", .flag = &as_json},
        {0},
    };
    const struct cli_command command = {
        .name = "wsfs diff",
        .usage = "[-C DIR] [RUN] [--stat | --json] [-- PATH...]",
        .summary =
            "Shows what RUN changed, by default the last that changed something, as a patch.",
        .options = options,
        .max_operands = SIZE_MAX,
        .takes_command = true,
    };
    AUTO(cli_arguments_free) struct cli_arguments arguments;
    int status = cli_parse(&command, argc, argv, &arguments);
    if (status != CLI_PROCEED)
        return status;

    struct error error;
    unsigned id = 0;
    int r = as_stat && as_json ? error_set(&error, EINVAL, "choose one of --stat and --json")
                               : selection_parse(&arguments, &id, &error);
    if (r < 0)
        return cli_usage_error(&command, &error);

    AUTO_STORED(stored);
    AUTO_SELECTION(selection);
    if (stored_open_journal(&stored, directory, &error) < 0 ||
        stored_resolve_paths(&stored, arguments.command, &selection.paths, &error) < 0 ||
        selection_open(&selection, &stored.journal, id, &error) < 0 ||
        show(&selection, as_stat, as_json, &error) < 0)
        return cli_fail(&error);
    return EXIT_SUCCESS;
}
