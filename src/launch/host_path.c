#include "host_path.h"

#include <stdio.h>
#include <string.h>

#include "text.h"
#include "wsfs/cleanup.h"
#include "wsfs/path.h"
#include "wsfs/state_roots.h"

#define MAX_LINKS 40

static bool is_same_file(int fd, const struct stat *st)
{
    struct stat other;
    return fstat(fd, &other) == 0 && other.st_dev == st->st_dev && other.st_ino == st->st_ino;
}

/* By identity, since a bind gives a directory a second path. */
static const struct share *share_rooted_at(const struct launch *launch, const struct stat *st)
{
    if (is_same_file(launch->source_root, st))
        return launch->shares;
    for (size_t i = 1; i < launch->count; i++)
        if (is_same_file(launch->shares[i].workspace.jail.root, st))
            return &launch->shares[i];
    return NULL;
}

int host_path_follow(const struct launch *launch, const char *path, struct host_path *out)
{
    *out = (struct host_path){0};
    AUTO_FREE char *pending = strdup(path);
    const char *rest = pending;
    size_t length = 0;
    unsigned links = 0;
    for (const char *name; rest && (name = path_next(&rest, &length));) {
        size_t used = strlen(out->path);
        if (length == 2 && memcmp(name, "..", 2) == 0) {
            *(used > 0 ? strrchr(out->path, '/') : out->path) = '\0';
            continue;
        }
        if (used + 1 + length + strlen(rest) >= PATH_MAX)
            return -ENAMETOOLONG;
        (void)snprintf(out->path + used, PATH_MAX - used, "/%.*s", (int)length, name);

        struct stat st;
        if (lstat(out->path, &st) < 0)
            return negative_errno();
        out->share = share_rooted_at(launch, &st);
        if (out->share) {
            (void)snprintf(out->path, PATH_MAX, "%s", rest);
            return 0;
        }
        if (!S_ISLNK(st.st_mode))
            continue;

        struct error ignored;
        out->is_in_store |= state_roots_refuse_source(out->path, &ignored) < 0;
        char target[PATH_MAX] = {0};
        if (readlink(out->path, target, sizeof target - 1) < 0)
            return negative_errno();
        if (++links > MAX_LINKS)
            return -ELOOP;
        out->path[target[0] == '/' ? 0 : used] = '\0';
        char *next = text_format("%s/%s", target, rest);
        free(pending);
        rest = pending = next;
    }
    struct error ignored;
    out->is_in_store |= state_roots_refuse_source(out->path, &ignored) < 0;
    return rest ? 0 : -ENOMEM;
}
