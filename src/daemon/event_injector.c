#include "wsfs/event_injector.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/confine.h"
#include "wsfs/injector_protocol.h"
#include "wsfs/process.h"

/* What the herald says at the door. Any other byte asks for the mount. */
#define FIRST_REST 'r'

/* Opens the directory of PATH, which it cuts in two, and gives the last component. */
static int open_parent(const struct jail *mount, char *path, const char **name)
{
    char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    if (slash)
        *slash = '\0';
    return jail_open(mount, slash ? path : "", O_PATH | O_DIRECTORY);
}

static int open_and_close(const struct jail *mount, const char *path, int flags)
{
    AUTO_CLOSE int fd = jail_open(mount, path, flags);
    return fd < 0 ? fd : 0;
}

/* Setting only the modification time raises IN_MODIFY, and setting both raises IN_ATTRIB. */
static int touch(const struct jail *mount, const char *path, long access_time)
{
    const struct timespec times[2] = {{.tv_nsec = access_time}, {.tv_nsec = UTIME_NOW}};
    AUTO_CLOSE int fd = jail_open(mount, path, O_PATH);
    return fd < 0 ? fd : jail_utimens(fd, times);
}

static int create(int dir, const char *name, mode_t type)
{
    if (S_ISDIR(type))
        return jail_mkdir(dir, name, 0);
    return S_ISLNK(type) ? jail_symlink(dir, name, ".") : jail_mknod(dir, name, type, 0);
}

static int move(const struct jail *mount, char *from, int new_dir, const char *new_name)
{
    const char *name = NULL;
    AUTO_CLOSE int dir = open_parent(mount, from, &name);
    return dir < 0 ? dir : jail_rename(dir, name, new_dir, new_name, 0);
}

static int change_name(const struct jail *mount, struct herald_order *order)
{
    const char *name = NULL;
    AUTO_CLOSE int dir = open_parent(mount, order->path, &name);
    if (dir < 0)
        return dir;
    if (order->action == HERALD_CREATE)
        return create(dir, name, order->type & S_IFMT);
    if (order->action == HERALD_RENAME)
        return move(mount, order->from, dir, name);
    return jail_unlink(dir, name, S_ISDIR(order->type) ? AT_REMOVEDIR : 0);
}

static int carry_out(const struct jail *mount, struct herald_order *order)
{
    order->path[sizeof order->path - 1] = '\0';
    order->from[sizeof order->from - 1] = '\0';
    switch (order->action) {
    case HERALD_PROBE:
        return open_and_close(mount, order->path, O_PATH);
    case HERALD_CLOSE_WRITE:
        return open_and_close(mount, order->path, O_WRONLY);
    case HERALD_MODIFY:
        return touch(mount, order->path, UTIME_OMIT);
    case HERALD_ATTRIBUTES:
        return touch(mount, order->path, UTIME_NOW);
    case HERALD_CREATE:
    case HERALD_REMOVE:
    case HERALD_RENAME:
        return change_name(mount, order);
    default:
        return -EINVAL;
    }
}

static int ask_for_mount(int door)
{
    return send(door, "", 1, MSG_NOSIGNAL) < 0 ? negative_errno() : process_receive_fd(door);
}

/* Ends when the worker does. */
static void take_orders(int channel, int door)
{
    struct jail mount = {.root = -1};
    struct herald_order order;
    bool has_rested = false;
    while (TEMP_FAILURE_RETRY(recv(channel, &order, sizeof order, 0)) == sizeof order) {
        if (order.action == HERALD_REST) {
            close_fd(&mount.root);
            if (!has_rested)
                (void)send(door, &(char){FIRST_REST}, 1, MSG_NOSIGNAL);
            has_rested = true;
            continue;
        }
        if (mount.root < 0)
            mount.root = ask_for_mount(door);
        int32_t answer = mount.root < 0 ? mount.root : carry_out(&mount, &order);
        (void)send(channel, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    close_fd(&mount.root);
}

static _Noreturn void become_herald(int root, int channel, int door)
{
    int r = or_errno(setsid());
    for (int fd = STDIN_FILENO; r >= 0 && fd <= STDERR_FILENO; fd++)
        r = process_silence(fd);
    if (r >= 0)
        r = confine_herald(&(struct jail){.root = root});
    close(root);
    if (r >= 0)
        take_orders(channel, door);
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int herald_start(struct herald *herald, const struct attachment *mount)
{
    AUTO_CLOSE int root = attach_open_writable(mount);
    if (root < 0)
        return root;
    AUTO_CLOSE int channel = process_open_channel(SOCK_SEQPACKET, &herald->channel);
    if (channel < 0)
        return channel;
    AUTO_CLOSE int door = process_open_channel(SOCK_SEQPACKET, &herald->door);
    if (door < 0)
        return door;

    int keep[] = {root, channel, door};
    pid_t pid = process_fork(keep, ARRAY_SIZE(keep));
    if (pid < 0)
        return pid;
    if (pid == 0)
        become_herald(root, channel, door);
    herald->pid = pid;
    return 0;
}

void herald_admit(struct herald *herald, const struct attachment *mount)
{
    char word = 0;
    if (recv(herald->door, &word, 1, MSG_DONTWAIT) == 0) {
        close_fd(&herald->door);
        return;
    }
    if (word == FIRST_REST) {
        herald->has_rested = true;
        return;
    }
    AUTO_CLOSE int root = attach_open_writable(mount);
    herald->is_shut_out = root < 0 || process_send_fd(herald->door, root) < 0;
    if (herald->is_shut_out)
        (void)send(herald->door, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void herald_stop(struct herald *herald)
{
    if (herald->pid > 0) {
        kill(herald->pid, SIGKILL);
        process_reap(herald->pid, SECOND, NULL);
    }
    close_fd(&herald->channel);
    close_fd(&herald->door);
    *herald = HERALD_NONE;
}
