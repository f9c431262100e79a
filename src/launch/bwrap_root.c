#include "bwrap_root.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>

#include "text.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/path.h"

static const char *const system_directories[] = {
    "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
};

bool bwrap_root_has(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++)
        if (path_below(path, system_directories[i]))
            return true;
    return false;
}

int bwrap_root_kind(struct launch *launch, const char *path, struct error *error)
{
    (void)launch;
    struct stat st;
    int r = bwrap_root_has(path) ? or_errno(lstat(path, &st)) : -ENOENT;
    if (r < 0 && r != -ENOENT)
        return error_errno(error, r, "cannot look at \"%s\"", ESCAPED(path));
    return r < 0 ? KIND_MISSING : (int)file_kind_of(st.st_mode);
}

static bool lies_below(const char *path, const char *directory)
{
    const char *rest = path_below(path, directory);
    return rest && rest[0] != '\0';
}

static int bind_host_path(const struct launch *launch, const char *path, struct strlist *argv);

static int bind_entries(const struct launch *launch, const char *path, struct strlist *argv)
{
    int r = ADD_WORDS(argv, "--dir", path);
    DIR *stream = opendir(path);
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        AUTO_FREE char *child = text_format("%s/%s", path, entry->d_name);
        r |= child ? bind_host_path(launch, child, argv) : -ENOMEM;
    }
    if (stream)
        closedir(stream);
    return r;
}

/* Binds the host's PATH, read-only. A directory is put together entry by entry where a mountpoint
 * must be made in it, or where it would show the source without its rules. */
static int bind_host_path(const struct launch *launch, const char *path, struct strlist *argv)
{
    struct stat st;
    if (strcmp(path, launch->source) == 0 || lstat(path, &st) < 0)
        return 0;

    char target[PATH_MAX] = {0};
    if (S_ISLNK(st.st_mode) && readlink(path, target, sizeof target - 1) > 0)
        return ADD_WORDS(argv, "--symlink", target, path);

    bool by_entry = lies_below(launch->source, path);
    for (size_t i = 0; i < launch->count; i++) {
        const char *destination = launch->shares[i].destination;
        if (strcmp(destination, path) == 0)
            return 0;
        by_entry |= lies_below(destination, path);
    }
    return by_entry ? bind_entries(launch, path, argv)
                    : ADD_WORDS(argv, "--ro-bind-try", path, path);
}

int bwrap_root_add_options(const struct launch *launch, struct strlist *argv)
{
    int r = 0;
    for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++)
        r |= bind_host_path(launch, system_directories[i], argv);
    r |= ADD_WORDS(argv, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp");

    /* It is often a link into /run. */
    AUTO_FREE char *resolver = realpath("/etc/resolv.conf", NULL);
    if (launch->request->network && resolver && !bwrap_root_has(resolver))
        r |= ADD_WORDS(argv, "--ro-bind", resolver, resolver);

    for (size_t i = 0; i < launch->count; i++) {
        const struct share *share = &launch->shares[i];
        r |= ADD_WORDS(argv, share->settings.read_only ? "--ro-bind" : "--bind", share->mountpoint,
                       share->destination);
    }
    return r | ADD_WORDS(argv, "--remount-ro", "/", "--chdir", launch->shares[0].destination);
}
