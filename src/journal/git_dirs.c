#include "git_dirs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"

static bool is_named(const char *name, size_t length, const char *wanted)
{
    return strlen(wanted) == length && memcmp(name, wanted, length) == 0;
}

/* Whether the directory in the first LENGTH bytes of PATH has, or had, NAME. */
static bool has_name(const struct change_list *list, const struct jail *workspace, const char *path,
                     size_t length, const char *name)
{
    AUTO_FREE char *child = NULL;
    if (asprintf(&child, "%.*s%s%s", (int)length, path, length > 0 ? "/" : "", name) < 0) {
        child = NULL;
        return false;
    }
    if (change_list_find(list, child, strlen(child)) < list->count)
        return true;
    AUTO_CLOSE int fd = jail_open(workspace, child, O_PATH);
    return fd >= 0;
}

/* Otherwise a run could pass the workspace off as one, and have its changes only summed up. */
static bool is_named_for_git(const struct journal *journal, const char *path, size_t length)
{
    const char *root = basename(journal->store.workspace);
    return fnmatch("*.git", root, 0) == 0 || memmem(path, length + 1, ".git/", strlen(".git/"));
}

/* Adds to DIRS each git directory that PATH lies in. One that is not called ".git" is known by its
 * parts, and matters only if one of those has changed. */
static int collect(struct change_list *dirs, const struct change_list *list,
                   const struct journal *journal, const char *path, const char *previous)
{
    const struct jail *workspace = &journal->workspace;
    for (const char *name = path; *name != '\0';) {
        size_t length = strcspn(name, "/");
        size_t end = (size_t)(name - path) + length;
        bool is_known = strncmp(path, previous, end + 1) == 0;
        size_t above = name > path ? (size_t)(name - path) - 1 : 0;
        bool is_part = is_named(name, length, "objects") || is_named(name, length, "refs") ||
                       is_named(name, length, "HEAD") || is_named(name, length, "index") ||
                       is_named(name, length, "packed-refs") || is_named(name, length, "reftable");
        bool is_dot_git = is_named(name, length, ".git");
        if (!is_known && (is_dot_git || (is_part && is_named_for_git(journal, path, above) &&
                                         has_name(list, workspace, path, above, "HEAD") &&
                                         has_name(list, workspace, path, above, "objects") &&
                                         has_name(list, workspace, path, above, "refs")))) {
            AUTO_FREE char *dir = strndup(path, is_dot_git ? end : above);
            if (!dir || !change_list_add(dirs, dir))
                return -ENOMEM;
        }
        name += length + (name[length] == '/');
    }
    return 0;
}

int git_dirs_mark(struct change_list *list, const struct journal *journal)
{
    AUTO(change_list_free) struct change_list dirs = {0};
    for (size_t i = 0; i < list->count; i++) {
        int r = collect(&dirs, list, journal, list->items[i]->path,
                        i > 0 ? list->items[i - 1]->path : "");
        if (r < 0)
            return r;
    }
    change_list_sort(&dirs);

    for (size_t i = 0; i < list->count && dirs.count > 0; i++) {
        const char *path = list->items[i]->path;
        for (size_t length = strlen(path);;) {
            if (change_list_find(&dirs, path, length) < dirs.count) {
                list->items[i]->record.git = (uint32_t)length + 1;
                break;
            }
            if (length == 0)
                break;
            const char *slash = memrchr(path, '/', length);
            length = slash ? (size_t)(slash - path) : 0;
        }
    }
    return 0;
}

static int add_tied_ref(struct change_list *list, size_t sorted, const struct path_change *index,
                        const char *name)
{
    char path[JOURNAL_MAX_PATH];
    int length = snprintf(path, sizeof path, "%.*s%s", (int)(path_in_git(index) - index->path),
                          index->path, name);
    const struct change_list known = {list->items, sorted, sorted};
    if (length >= (int)sizeof path || change_list_find(&known, path, (size_t)length) < sorted)
        return 0;
    struct path_change *tied = change_list_add(list, path);
    if (!tied)
        return -ENOMEM;
    tied->record.flags = PATH_TIED_TO_INDEX | PATH_SAME | PATH_SAME_CONTENT;
    tied->record.git = index->record.git;
    return 0;
}

static int add_branch(struct change_list *list, size_t sorted, const struct path_change *index,
                      const struct jail *workspace)
{
    static const char prefix[] = "ref: refs/heads/";
    char path[JOURNAL_MAX_PATH];
    (void)snprintf(path, sizeof path, "%.*sHEAD", (int)(path_in_git(index) - index->path),
                   index->path);
    AUTO_FREE char *head = NULL;
    size_t size = 0;
    if (jail_read_file(workspace, path, PATH_MAX, &head, &size) < 0 ||
        strncmp(head, prefix, strlen(prefix)) != 0)
        return 0;
    head[strcspn(head, "\r\n")] = '\0';
    if (strstr(head, "/.") || strstr(head, "//") || head[strlen(head) - 1] == '/')
        return 0;
    return add_tied_ref(list, sorted, index, head + strlen("ref: "));
}

/* The HEADs of two git directories, one within the other, can name the same path. */
static void drop_repeated_paths(struct change_list *list)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (kept > 0 && strcmp(list->items[kept - 1]->path, list->items[i]->path) == 0)
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

int git_dirs_add_tied_refs(struct change_list *list, const struct jail *workspace)
{
    size_t sorted = list->count;
    int r = 0;
    for (size_t i = 0; r == 0 && i < sorted; i++) {
        const struct path_change *change = list->items[i];
        if (change->record.git == 0 || !path_is_changed(change) ||
            strcmp(path_in_git(change), "index") != 0)
            continue;
        r = add_tied_ref(list, sorted, change, "HEAD");
        if (r == 0)
            r = add_branch(list, sorted, change, workspace);
    }
    if (list->count > sorted) {
        change_list_sort(list);
        drop_repeated_paths(list);
    }
    return r;
}
