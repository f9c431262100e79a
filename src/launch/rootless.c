#include "rootless.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "engine.h"
#include "text.h"
#include "wsfs/cleanup.h"

static int open_process(long long pid)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%lld", pid);
    return or_errno(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

/* The recorded id may since have gone to another process, even to one in a container. */
static bool is_pause_process(int process)
{
    struct stat ours;
    struct stat theirs;
    if (stat("/proc/self/ns/pid", &ours) < 0 || fstatat(process, "ns/pid", &theirs, 0) < 0 ||
        ours.st_ino != theirs.st_ino)
        return false;

    static const char mark[] = "_PODMAN_PAUSE=1";
    char environment[4096];
    AUTO_CLOSE int fd = openat(process, "environ", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, environment, sizeof environment);
    return size > 0 && memmem(environment, (size_t)size, mark, sizeof mark);
}

static int open_pause_process(void)
{
    char path[PATH_MAX];
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime)
        (void)snprintf(path, sizeof path, "%s/libpod/tmp/pause.pid", runtime);
    else
        (void)snprintf(path, sizeof path, "/run/user/%u/libpod/tmp/pause.pid", geteuid());

    AUTO_CLOSE int process = open_process(read_number(path, "", 10));
    return process >= 0 && is_pause_process(process) ? take_fd(&process) : -ESRCH;
}

static int join_process(int process)
{
    AUTO_CLOSE int users = openat(process, "ns/user", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int mounts = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (users < 0 || mounts < 0 || setns(users, CLONE_NEWUSER) < 0 ||
        setns(mounts, CLONE_NEWNS) < 0)
        return negative_errno();

    /* Only the user's engine arguments can depend on it. */
    if (directory)
        (void)!chdir(directory);
    return 0;
}

/* Has Podman start a process in its namespaces that tells its id, and waits for the end of input.
 */
static int join_through_unshare(const struct launch *launch)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return negative_errno();
    AUTO_CLOSE int ours = ends[0];
    pid_t pid = child_start(&(struct child_spec){
        .argv = (char **)WORDS(launch->program, "unshare", "cat", "/proc/self/stat", "-"),
        .fds = {ends[1], ends[1], STDERR_FILENO, -1},
        .directory = -1,
    });
    close_fd(&ends[1]);
    if (pid < 0)
        return pid;

    char text[32] = {0};
    struct pollfd fds[] = {{ours, POLLIN, 0}, {launch->monitor->signals, POLLIN, 0}};
    int r = poll(fds, ARRAY_SIZE(fds), launch->request->engine_timeout * 1000);
    if (r <= 0 || fds[1].revents) {
        r = r <= 0 ? -ETIMEDOUT : -ECANCELED;
    } else {
        (void)!read(ours, text, sizeof text - 1);
        AUTO_CLOSE int process = open_process(strtol(text, NULL, 10));
        r = process < 0 ? -ESRCH : join_process(process);
    }
    child_reap(pid);
    return r;
}

static int set_number(const char *name, unsigned value)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%u", value);
    return setenv(name, text, 1);
}

int rootless_join(const struct launch *launch, struct error *error)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    AUTO_CLOSE int pause_process = open_pause_process();
    int r = pause_process >= 0 ? join_process(pause_process) : join_through_unshare(launch);
    if (r == -ETIMEDOUT)
        return error_set(error, r, "podman did not answer within %d s\n" SLOW_ENGINE_HINT,
                         launch->request->engine_timeout);
    if (r < 0) {
        error_format(error, r,
                     "cannot enter Podman's user namespace: %s\n"
                     "`podman unshare true` must work; `wsfs doctor` may tell why it does not.",
                     r == -ESRCH ? "podman failed" : strerror(-r));
        return r == -ESRCH ? engine_explain_failure(launch, error) : r;
    }

    /* These tell Podman that it is rootless, and already where it would go. */
    if (setenv("_CONTAINERS_USERNS_CONFIGURED", "done", 1) < 0 ||
        set_number("_CONTAINERS_ROOTLESS_UID", uid) < 0 ||
        set_number("_CONTAINERS_ROOTLESS_GID", gid) < 0)
        return out_of_memory(error);
    return 0;
}
