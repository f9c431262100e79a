#include "wsfs/mountpoint.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/escape.h"
#include "wsfs/fusermount.h"
#include "wsfs/mountinfo.h"
#include "wsfs/process.h"

#define FUSE_DEVICE makedev(10, 229)
#define ANSWER_TIMEOUT (3 * SECOND)

/* A child asks, since a daemon that is alive need never answer. */
bool mountpoint_is_dead(int fd)
{
    pid_t pid = process_fork(&fd, 1);
    if (pid == 0) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        struct statx st;
        _exit(-or_errno(statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MODE, &st)));
    }

    int status = 0;
    if (pid > 0 && !process_reap(pid, ANSWER_TIMEOUT, &status)) {
        kill(pid, SIGKILL);
        process_reap(pid, SECOND, NULL);
    }
    return WEXITSTATUS(status) == ENOTCONN || WEXITSTATUS(status) == ECONNABORTED;
}

void mountpoint_abort(dev_t device)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/sys/fs/fuse/connections/%u/abort", minor(device));
    AUTO_CLOSE int control = open(path, O_WRONLY | O_CLOEXEC);
    if (control >= 0)
        (void)!write(control, "1", 1);
}

int mountpoint_detach(int fd, const char *path, struct error *error)
{
    char held[32];
    (void)snprintf(held, sizeof held, "/proc/self/fd/%d", fd);
    if (umount2(held, MNT_DETACH | MNT_FORCE) == 0 ||
        (errno == EPERM && umount2(held, MNT_DETACH) == 0))
        return 0;
    if (errno != EPERM)
        return error_errno(error, negative_errno(), "cannot unmount \"%s\"", ESCAPED(path));
    if (fusermount_unmount(path, error) < 0)
        return error_set(error, error->code, "cannot unmount \"%s\": %s", ESCAPED(path),
                         error->text);
    return 0;
}

/* Returns 0 if nothing is mounted on MOUNTPOINT, or 1 if a dead mount was and is now gone. */
static int vacate(const struct mountpoint *mountpoint, struct error *error)
{
    AUTO(mount_table_free) struct mount_table table = {0};
    int r = mount_table_read(&table);
    if (r < 0)
        return error_errno(error, r, "cannot read the mount table");

    const struct mount_entry *entry = mount_table_find(&table, mountpoint->fd);
    if (!entry || strcmp(entry->path, mountpoint->path) != 0 || strcmp(entry->type, "autofs") == 0)
        return 0;
    if (!mount_is_wsfs(entry))
        return error_set(error, EBUSY,
                         "mountpoint \"%s\" is busy: a %s filesystem is mounted there\n"
                         "Unmount it, or use a directory inside it.",
                         ESCAPED(mountpoint->path), ESCAPED(entry->type));
    if (!mountpoint_is_dead(mountpoint->fd))
        return error_set(error, EBUSY,
                         "mountpoint \"%s\" is busy: it already serves \"%s\"\n"
                         "Stop that with \"wsfs unmount\" first.",
                         ESCAPED(mountpoint->path), ESCAPED(entry->source));

    r = mountpoint_detach(mountpoint->fd, mountpoint->path, error);
    return r < 0 ? r : 1;
}

static int check_fit(const struct mountpoint *mountpoint, const struct workspace *workspace,
                     struct error *error)
{
    const struct jail *jail = &workspace->jail;
    const char *shown = ESCAPED(mountpoint->path);

    struct stat st;
    struct stat root;
    if (fstat(mountpoint->fd, &st) < 0 || fstat(jail->root, &root) < 0)
        return error_errno(error, negative_errno(), "cannot use mountpoint \"%s\"", shown);
    if ((st.st_mode & S_IFMT) != (root.st_mode & S_IFMT))
        return error_set(error, ENOTDIR, "mountpoint \"%s\" is not a %s", shown,
                         jail->is_file ? "regular file" : "directory");

    int inside = jail->is_file ? st.st_dev == root.st_dev && st.st_ino == root.st_ino
                               : admit_contains(jail, mountpoint->fd);
    if (inside < 0)
        return error_errno(error, inside, "cannot use mountpoint \"%s\"", shown);
    if (inside)
        return error_set(error, EINVAL,
                         "refusing mountpoint \"%s\": it is the source or lies inside it\n"
                         "Choose a place outside \"%s\".",
                         shown, ESCAPED(workspace->path));
    return 0;
}

static int take_handed(struct mountpoint *out, const char *number, struct error *error)
{
    char *end = NULL;
    long fd = strtol(number, &end, 10);
    struct stat st;
    if (*end != '\0' || fd <= STDERR_FILENO || fd > INT_MAX || fstat((int)fd, &st) < 0 ||
        !S_ISCHR(st.st_mode) || st.st_rdev != FUSE_DEVICE)
        return error_set(error, EBADF, "mountpoint \"/dev/fd/%s\" is not an open /dev/fuse",
                         ESCAPED(number));

    (void)fcntl((int)fd, F_SETFD, FD_CLOEXEC);
    *out = (struct mountpoint){.fd = (int)fd, .handed = true};
    return 0;
}

int mountpoint_admit(struct mountpoint *out, const char *path, const struct workspace *workspace,
                     struct error *error)
{
    static const char handed[] = "/dev/fd/";
    if (strncmp(path, handed, strlen(handed)) == 0)
        return take_handed(out, path + strlen(handed), error);

    struct declared_path declared = {.role = "mountpoint", .path = path, .origin = "command line"};
    AUTO(mountpoint_close) struct mountpoint found = {.fd = -1};
    int r = 0;
    do {
        mountpoint_close(&found);
        found.fd = admit_walk(&declared, &found.path, error);
        r = found.fd < 0 ? found.fd : vacate(&found, error);
    } while (r > 0);

    if (r == 0)
        r = check_fit(&found, workspace, error);
    if (r == 0)
        *out = (struct mountpoint){.fd = take_fd(&found.fd), .path = take_pointer(&found.path)};
    return r;
}

/* Whoever can read the mountpoint can hold its lock, so the wait for it is bounded. */
static int lock_if_possible(int fd)
{
    int lock = jail_reopen(fd, O_RDONLY);
    int64_t deadline = clock_now() + ANSWER_TIMEOUT;
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
           clock_now() < deadline) {
        struct timespec pause = to_timespec(MILLISECOND);
        nanosleep(&pause, NULL);
    }
    return lock;
}

int mountpoint_claim(const struct mountpoint *mountpoint, int *lock, struct error *error)
{
    *lock = lock_if_possible(mountpoint->fd);
    AUTO_CLOSE int top = open(mountpoint->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (process_fd_info(top, "mnt_id:") != process_fd_info(mountpoint->fd, "mnt_id:"))
        return error_set(error, EBUSY, "it is busy: another mount came first");
    return 0;
}

void mountpoint_close(struct mountpoint *mountpoint)
{
    close_fd(&mountpoint->fd);
    free(take_pointer(&mountpoint->path));
}
