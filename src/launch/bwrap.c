#include "bwrap.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "engine.h"
#include "text.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/path.h"

#define SANDBOX_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const char *const system_directories[] = {
    "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
};

/* Of the caller's environment, the command gets only these unasked. */
static const char *const inherited[] = {
    "TERM", "COLORTERM", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME",
};

static bool is_system_path(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++)
        if (path_below(path, system_directories[i]))
            return true;
    return false;
}

static int kind(struct launch *launch, const char *path, struct error *error)
{
    (void)launch;
    struct stat st;
    int r = is_system_path(path) ? or_errno(lstat(path, &st)) : -ENOENT;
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

static int add_filesystem(const struct launch *launch, struct strlist *argv)
{
    int r = 0;
    for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++)
        r |= bind_host_path(launch, system_directories[i], argv);
    r |= ADD_WORDS(argv, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp");

    /* It is often a link into /run. */
    AUTO_FREE char *resolver = realpath("/etc/resolv.conf", NULL);
    if (launch->request->network && resolver && !is_system_path(resolver))
        r |= ADD_WORDS(argv, "--ro-bind", resolver, resolver);

    for (size_t i = 0; i < launch->count; i++) {
        const struct share *share = &launch->shares[i];
        r |= ADD_WORDS(argv, share->settings.read_only ? "--ro-bind" : "--bind", share->mountpoint,
                       share->destination);
    }
    return r | ADD_WORDS(argv, "--remount-ro", "/", "--chdir", launch->shares[0].destination);
}

static int inherit(const char *name, struct strlist *environment)
{
    const char *value = getenv(name);
    return value ? strlist_addf(environment, "%s=%s", name, value) : 0;
}

/* A value meant for the inside, such as LD_PRELOAD, must not act on bwrap. One that is inherited
 * has been acting on us, and may be a secret that a command line would show. */
static int add_environment(const struct launch *launch, struct invocation *out)
{
    AUTO(strlist_free) struct strlist asked = {0};
    int r = engine_add_variables(launch, NULL, &asked);
    for (size_t i = 0; i < ARRAY_SIZE(inherited); i++)
        if (!strlist_contains(&asked, inherited[i]))
            r |= inherit(inherited[i], &out->environment);
    if (!strlist_contains(&asked, "PATH"))
        r |= strlist_add(&out->environment, "PATH=" SANDBOX_PATH);
    if (!strlist_contains(&asked, "HOME"))
        r |= strlist_add(&out->environment, "HOME=/tmp");

    for (size_t i = 0; i < asked.count; i++) {
        char *value = asked.items[i];
        const char *name = strsep(&value, "=");
        r |= value ? ADD_WORDS(&out->argv, "--setenv", name, value)
                   : inherit(name, &out->environment);
    }
    return r;
}

static int invocation(const struct launch *launch, struct invocation *out)
{
    const struct launch_request *request = launch->request;
    struct strlist *argv = &out->argv;
    int r = ADD_WORDS(argv, launch->program, "--unshare-all", "--die-with-parent", "--new-session",
                      "--cap-drop", "ALL", "--json-status-fd", "3");
    if (request->network)
        r |= ADD_WORDS(argv, "--share-net");
    if (launch->overrides_user) {
        r |= ADD_WORDS(argv, "--unshare-user", "--uid") | strlist_addf(argv, "%u", launch->uid);
        r |= ADD_WORDS(argv, "--gid") | strlist_addf(argv, "%u", launch->gid);
    }
    r |= add_filesystem(launch, argv);
    r |= add_environment(launch, out);
    r |= words_add(argv, (const char *const *)request->engine_arguments.items);

    /* setsid(1) hands the command its terminal, and tells a missing command by status 127. */
    r |= ADD_WORDS(argv, "--", access("/usr/bin/setsid", X_OK) ? "/bin/setsid" : "/usr/bin/setsid");
    if (launch->interactive)
        r |= ADD_WORDS(argv, "-c");
    r |= ADD_WORDS(argv, "--");

    const char *shell = getenv("SHELL");
    bool has_shell = shell && is_system_path(shell) && access(shell, X_OK) == 0;
    return r | engine_add_command(launch, has_shell ? shell : "/bin/sh", argv);
}

/* The number after KEY in what bwrap has reported, or -1. */
static long long reported(const struct launch *launch, const char *key)
{
    return read_number(launch->status_file, key, 10);
}

/* The command is the first child of the sandbox's process 1. Less than 1 while there is none. */
static pid_t command_process(const struct launch *launch)
{
    char path[80];
    long long init = reported(launch, "\"child-pid\":");
    (void)snprintf(path, sizeof path, "/proc/%lld/task/%lld/children", init, init);
    return (pid_t)read_number(path, "", 10);
}

/* bwrap reports an exit code only for a command that it executed. */
static bool has_started(const struct launch *launch, int status)
{
    (void)status;
    return reported(launch, "\"child-pid\":") >= 0 &&
           (status < 0 || reported(launch, "\"exit-code\":") >= 0);
}

/* bwrap passes no signal on: it dies, and takes the sandbox with it. */
static bool send_signal(const struct launch *launch, int number)
{
    if (number == SIGKILL)
        return kill(launch->client, SIGKILL) == 0;
    pid_t pid = command_process(launch);
    return pid > 1 && kill(-pid, number) == 0;
}

/* Process 1 leaves bwrap's process group before it asks to die with bwrap, so it survives a kill
 * between the two. It does not get that far unreported. The namespace rules out a reused id. */
static int remove_sandbox(const struct launch *launch, bool clean, struct error *error)
{
    (void)clean;
    long long init = launch->status_file ? reported(launch, "\"child-pid\":") : -1;
    char path[48];
    struct stat st;
    (void)snprintf(path, sizeof path, "/proc/%lld/ns/pid", init);
    if (init <= 1 || stat(path, &st) < 0 ||
        (long long)st.st_ino != reported(launch, "\"pid-namespace\":"))
        return 0;
    if (kill((pid_t)init, SIGKILL) < 0 && errno != ESRCH)
        return error_errno(error, errno, "cannot kill process %lld", init);
    return 0;
}

const struct engine engine_bwrap = {
    .name = "bwrap",
    .confines = true,
    .reports_status = true,
    .sets_up_terminal = true,
    .mount_user = MOUNT_USER_CHILD,
    .files = &(const struct image_reader){.kind = kind},
    .invocation = invocation,
    .has_started = has_started,
    .signal = send_signal,
    .remove = remove_sandbox,
};
