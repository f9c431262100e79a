#include "git_summary.h"

#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/journal_held.h"

#define MAX_LOOSE_REF 400
#define MAX_PACKED_REFS ((size_t)64 << 20)
#define UNKNOWN "unknown"

static const char *const moments[] = {"before", "after"};

bool git_summary_covers(const struct path_change *change)
{
    const struct change_record *record = &change->record;
    if (record->git == 0 || record->before.saved == SAVE_FAILED || path_is_held(change))
        return false;
    /* Git never rewrites an object, only the lists of them that it keeps beside them. */
    if (path_git_role(change) == GIT_ROLE_OBJECT && file_state_is_file_or_link(&record->before) &&
        record->after.mode != 0 && !strstr(path_in_git(change), "objects/info/"))
        return false;
    bool is_directory =
        !file_state_is_file_or_link(&record->before) && !file_state_is_file_or_link(&record->after);
    return is_directory || path_git_role(change) != GIT_ROLE_OTHER;
}

static int load(const struct run_contents *contents, const struct path_change *change,
                size_t moment, size_t limit, struct content *out)
{
    int r = (moment == 0 ? run_content_before : run_content_after)(contents, change, out);
    return r < 0 ? r : out->size > limit ? -EFBIG : content_load(out);
}

static json_t *member_object(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        (void)json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static bool exists_at(const struct path_change *change, size_t moment)
{
    return file_state_is_file_or_link(moment == 0 ? &change->record.before : &change->record.after);
}

static void add_loose(json_t *repository, const struct run_contents *contents,
                      const struct path_change *change)
{
    json_t *ref = member_object(member_object(repository, "loose"), ESCAPED(path_in_git(change)));
    for (size_t moment = 0; moment < ARRAY_SIZE(moments); moment++) {
        AUTO(content_close) struct content content = CONTENT_NONE;
        if (!exists_at(change, moment))
            continue;
        bool is_known = load(contents, change, moment, MAX_LOOSE_REF, &content) == 0;
        if (is_known)
            content.data[strcspn(content.data, "\r\n")] = '\0';
        (void)json_object_set_new(ref, moments[moment],
                                  json_string(is_known ? ESCAPED(content.data) : UNKNOWN));
    }
}

/* Each line is "OBJECT NAME". It changes TEXT. */
static void add_packed_text(json_t *repository, char *text, size_t first, size_t last)
{
    json_t *packed = member_object(repository, "packed");
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *object = strsep(&line, " ");
        for (size_t moment = first; line && object[0] != '#' && moment <= last; moment++)
            (void)json_object_set_new(member_object(packed, ESCAPED(line)), moments[moment],
                                      json_string(ESCAPED(object)));
    }
}

static void add_packed(json_t *repository, const struct run_contents *contents,
                       const struct path_change *change)
{
    for (size_t moment = 0; moment < ARRAY_SIZE(moments); moment++) {
        AUTO(content_close) struct content content = CONTENT_NONE;
        if (exists_at(change, moment) &&
            load(contents, change, moment, MAX_PACKED_REFS, &content) == 0)
            add_packed_text(repository, content.data, moment, moment);
    }
}

/* A ref that had no file of its own was there. */
static void add_unchanged_packed(json_t *repository, const struct run_contents *contents,
                                 const struct change_list *changes,
                                 const struct path_change *change)
{
    char path[JOURNAL_MAX_PATH + sizeof "packed-refs"];
    (void)snprintf(path, sizeof path, "%.*spacked-refs", (int)(path_in_git(change) - change->path),
                   change->path);
    size_t at = change_list_find(changes, path, strlen(path));
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    (void)member_object(repository, "packed");
    if (at < changes->count && path_is_changed(changes->items[at]))
        add_packed(repository, contents, changes->items[at]);
    else if (jail_read_file(&contents->run->journal->workspace, path, MAX_PACKED_REFS, &text,
                            &size) == 0)
        add_packed_text(repository, text, 0, 1);
}

static void count(json_t *repository, const char *key)
{
    json_t *number = json_object_get(repository, key);
    (void)json_integer_set(number, json_integer_value(number) + 1);
}

static void add_change(json_t *repository, const struct run_contents *contents,
                       const struct change_list *changes, const struct path_change *change)
{
    const char *name = path_in_git(change);
    enum git_role role = path_git_role(change);
    if (!exists_at(change, 0) && !exists_at(change, 1))
        return;
    if (role == GIT_ROLE_OBJECT) {
        count(repository, exists_at(change, 1) ? "objects_added" : "objects_removed");
    } else if (role == GIT_ROLE_REF && strcmp(basename(name), "index") == 0 &&
               !strstr(name, "refs/")) {
        (void)json_object_set_new(repository, "index", json_true());
    } else if (role != GIT_ROLE_REF || strstr(name, "reftable/")) {
        count(repository, "logs_and_state");
    } else {
        if (!json_object_get(repository, "packed"))
            add_unchanged_packed(repository, contents, changes, change);
        if (strcmp(name, "packed-refs") != 0)
            add_loose(repository, contents, change);
    }
}

/* Replaces "loose" and "packed" with the refs whose value differs. */
static void list_refs(json_t *repository)
{
    json_t *all = member_object(repository, "packed");
    const char *name = NULL;
    json_t *ref = NULL;
    json_object_foreach(json_object_get(repository, "loose"), name, ref)
    {
        (void)json_object_update(member_object(all, name), ref);
    }
    json_object_foreach(all, name, ref)
    {
        json_t *before = json_object_get(ref, "before");
        json_t *after = json_object_get(ref, "after");
        if (!json_equal(before, after))
            (void)json_array_append_new(
                json_object_get(repository, "refs"),
                json_pack("{ss sO? sO?}", "name", name, "before", before, "after", after));
    }
    (void)json_object_del(repository, "loose");
    (void)json_object_del(repository, "packed");
}

json_t *git_summary(const struct run_contents *contents, const struct change_list *changes,
                    char *const *paths)
{
    json_auto_t *by_path = json_object();
    json_auto_t *all = json_array();
    for (size_t i = 0; i < changes->count; i++) {
        const struct path_change *change = changes->items[i];
        if (!path_is_changed(change) || !git_summary_covers(change) ||
            !path_is_selected(change, paths))
            continue;
        AUTO_FREE char *dir = strndup(change->path, change->record.git - 1);
        if (!dir)
            return NULL;
        json_t *repository = json_object_get(by_path, ESCAPED(dir));
        if (!repository) {
            repository =
                json_pack("{ss s[] sb si si si}", "path", ESCAPED(dir), "refs", "index", false,
                          "objects_added", 0, "objects_removed", 0, "logs_and_state", 0);
            if (json_object_set_new(by_path, ESCAPED(dir), repository) < 0 ||
                json_array_append(all, repository) < 0)
                return NULL;
        }
        add_change(repository, contents, changes, change);
    }
    for (size_t i = 0; i < json_array_size(all); i++)
        list_refs(json_array_get(all, i));
    return json_incref(all);
}
