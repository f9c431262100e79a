#include "diff_json.h"

#include <stdio.h>

#include "git_summary.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/journal_held.h"

const char *file_type_name(uint32_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "directory";
    case S_IFLNK:
        return "symlink";
    case S_IFIFO:
        return "fifo";
    case S_IFSOCK:
        return "socket";
    default:
        return "device";
    }
}

static json_t *describe_path(const struct path_change *change)
{
    char escaped[4 * JOURNAL_MAX_PATH];
    const char *path = change->path[0] != '\0' ? path_in_workspace(change->path) : ".";
    return json_string(escape_text(escaped, sizeof escaped, path));
}

static json_t *describe_state(const struct file_state *state)
{
    if (state->mode == 0)
        return json_null();
    return json_pack("{ss so sI}", "type", file_type_name(state->mode), "mode",
                     json_sprintf("%04o", state->mode & ALLPERMS), "size",
                     (json_int_t)(state->size & INT64_MAX));
}

static json_t *describe_change(const struct run_contents *contents,
                               const struct path_change *change)
{
    const struct path_change *from = run_moved_from(contents, change);
    const struct file_state *before = &(from ? from : change)->record.before;
    const struct file_state *after = &change->record.after;
    const char *kind = from ? "moved" : "changed";
    if (before->mode == 0 || after->mode == 0)
        kind = after->mode == 0 ? "removed" : "created";
    return json_pack("{so ss so* so so sb sb}", "path", describe_path(change), "change", kind,
                     "from", from ? describe_path(from) : NULL, "before", describe_state(before),
                     "after", describe_state(after), "saved", before->saved != SAVE_FAILED,
                     "edited_on_host", (change->record.flags & PATH_EDITED) != 0);
}

static int print_held(const struct selection *selection)
{
    const char *separator = "";
    for (size_t i = 0; i < selection->changes.count; i++) {
        const struct path_change *change = selection->changes.items[i];
        const char *verb = held_change_verb(&selection->changes, change);
        if (!verb || !path_is_selected(change, selection->paths.items))
            continue;
        json_auto_t *described =
            json_pack("{so ss}", "path", describe_path(change), "change", verb);
        if (!described)
            return -ENOMEM;
        printf("%s\n    ", separator);
        (void)json_dumpf(described, stdout, JSON_ENSURE_ASCII);
        separator = ",";
    }
    return 0;
}

/* One change at a time: as one tree, a large run would take ten times the memory. */
int diff_print_json(const struct selection *selection, const struct run_contents *contents,
                    const json_t *git)
{
    const char *separator = "";
    printf("{\n  \"run\": %u,\n  \"complete\": %s,\n  \"changes\": [", selection->run.id,
           run_get(&selection->run, "incomplete") != 0 ? "false" : "true");
    for (size_t i = 0; i < selection->changes.count; i++) {
        const struct path_change *change = selection->changes.items[i];
        if (!path_is_changed(change) || !path_is_selected(change, selection->paths.items) ||
            path_is_held(change) || git_summary_covers(change) || run_moved_to(contents, change))
            continue;
        json_auto_t *described = describe_change(contents, change);
        if (!described)
            return -ENOMEM;
        printf("%s\n    ", separator);
        (void)json_dumpf(described, stdout, JSON_ENSURE_ASCII);
        separator = ",";
    }
    printf("\n  ],\n  \"held\": [");
    if (print_held(selection) < 0)
        return -ENOMEM;
    printf("\n  ],\n  \"git\": ");
    (void)json_dumpf(git, stdout, JSON_ENSURE_ASCII);
    puts("\n}");
    return 0;
}
