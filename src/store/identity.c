#include "identity.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/hashtable.h"
#include "wsfs/jail.h"

#define HANDLE_TO_COMPARE 0x200 /* AT_HANDLE_FID, from Linux 6.5 */
#define FUSE_MAGIC 0x65735546
#define EXFAT_MAGIC 0x2011BAB0

union handle_buffer {
    struct file_handle handle;
    char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
};

/* What stays the same when a filesystem is mounted again. */
struct lasting {
    bool inode;
    bool handle;
};

static struct lasting lasting_in(uint64_t filesystem)
{
    switch (filesystem) {
    case FUSE_MAGIC: /* A handle holds a number that the daemon chooses at each lookup. */
        return (struct lasting){.inode = true, .handle = false};
    case MSDOS_SUPER_MAGIC:
    case EXFAT_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
        return (struct lasting){.inode = false, .handle = false};
    default:
        return (struct lasting){.inode = true, .handle = true};
    }
}

static bool take_handle(int dir, int flags, union handle_buffer *out)
{
    *out = (union handle_buffer){.handle.handle_bytes = MAX_HANDLE_SZ};
    return name_to_handle_at(dir, "", &out->handle, &(int){0}, AT_EMPTY_PATH | flags) == 0;
}

/* A filesystem such as bindfs passes this question on to the directory that it shows. */
static uint64_t generation_of(int dir)
{
    AUTO_CLOSE int fd = jail_reopen(dir, O_RDONLY | O_DIRECTORY);
    long generation = 0;
    return fd >= 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 ? (uint32_t)generation : 0;
}

int identity_of(int dir, struct identity *out)
{
    /* Not jail_stat(), which leaves out the birth time on overlayfs. */
    struct statx found;
    struct statfs filesystem;
    if (statx(dir, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &found) < 0 ||
        fstatfs(dir, &filesystem) < 0)
        return negative_errno();
    *out = (struct identity){
        .filesystem = (uint32_t)filesystem.f_type,
        .device = makedev(found.stx_dev_major, found.stx_dev_minor),
        .inode = found.stx_ino,
    };
    memcpy(&out->volume, &filesystem.f_fsid, sizeof out->volume);
    if (found.stx_mask & STATX_BTIME)
        out->birth = (uint64_t)nanoseconds(
            (struct timespec){found.stx_btime.tv_sec, found.stx_btime.tv_nsec});

    union handle_buffer id;
    if (take_handle(dir, 0, &id)) {
        out->handle_type = id.handle.handle_type;
        out->handle_size = id.handle.handle_bytes;
        memcpy(out->handle, id.handle.f_handle, id.handle.handle_bytes);
    }
    if (out->filesystem == OVERLAYFS_SUPER_MAGIC && take_handle(dir, HANDLE_TO_COMPARE, &id))
        out->overlay = digest_of(id.handle.f_handle, id.handle.handle_bytes);
    if (out->filesystem == FUSE_MAGIC)
        out->generation = generation_of(dir);
    return 0;
}

int identity_make_lasting(int dir, struct identity *identity)
{
    if (identity->filesystem != OVERLAYFS_SUPER_MAGIC)
        return 0;
    /* This changes nothing else. Where it fails, as on a read-only mount, nothing is copied up. */
    (void)jail_chown(dir, (uid_t)-1, (gid_t)-1);
    return identity_of(dir, identity);
}

enum evidence {
    UNKNOWN, /* one side lacks it */
    SAME,
    DIFFERENT,
};

static enum evidence weigh(bool both_have_it, bool is_equal)
{
    return !both_have_it ? UNKNOWN : is_equal ? SAME : DIFFERENT;
}

static enum evidence weigh_numbers(uint64_t one, uint64_t other)
{
    return weigh(one != 0 && other != 0, one == other);
}

/* An inode's number and birth time can both recur within a clock tick. Its handle does not. */
bool identity_matches(const struct identity *known, const struct identity *found, bool has_moved)
{
    static const struct digest none;
    struct lasting lasting = lasting_in(known->filesystem);
    enum evidence birth = weigh_numbers(known->birth, found->birth);
    enum evidence generation = weigh_numbers(known->generation, found->generation);
    enum evidence overlay =
        weigh(!digest_equals(&known->overlay, &none) && !digest_equals(&found->overlay, &none),
              digest_equals(&known->overlay, &found->overlay));
    enum evidence handle = weigh(known->handle_size != 0 && found->handle_size != 0,
                                 memcmp(known->handle, found->handle, MAX_HANDLE_SZ) == 0);
    if (known->filesystem != found->filesystem || birth == DIFFERENT || generation == DIFFERENT ||
        overlay == DIFFERENT)
        return false;
    if (has_moved && known->volume != found->volume)
        return false;

    bool is_proved = birth == SAME || generation == SAME || overlay == SAME;
    /* A handle that does not last still counts where there is nothing better. */
    if (handle == DIFFERENT && (lasting.handle || !is_proved))
        return false;
    /* Two directories can have one birth time, so that alone proves no move. */
    if (known->inode != found->inode)
        return !lasting.inode && (overlay == SAME || (birth == SAME && !has_moved));
    if (is_proved || !has_moved)
        return true;
    return handle == SAME && (lasting.handle || known->device == found->device);
}

int identity_open(const struct identity *known, int neighbour)
{
    if (!lasting_in(known->filesystem).handle || known->handle_size == 0 ||
        known->handle_size > MAX_HANDLE_SZ)
        return -EOPNOTSUPP;
    union handle_buffer id = {.handle = {known->handle_size, known->handle_type}};
    memcpy(id.handle.f_handle, known->handle, known->handle_size);
    AUTO_CLOSE int mount = jail_reopen(neighbour, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSE int fd =
        mount < 0 ? mount : or_errno(open_by_handle_at(mount, &id.handle, O_PATH | O_CLOEXEC));
    struct jail_stat found;
    int r = fd < 0 ? fd : jail_stat(fd, &found);
    return r < 0 ? r : found.st.st_nlink == 0 ? -ESTALE : take_fd(&fd);
}

struct store_name identity_name(const struct identity *identity, const char *path)
{
    uint64_t hash = hash_bytes(hash_number(identity->inode) ^ identity->birth, path, strlen(path));
    if (identity->handle_size > 0)
        hash = hash_bytes(hash, identity->handle, identity->handle_size);

    struct store_name name;
    (void)snprintf(name.text, sizeof name.text, "%.*s-%016" PRIx64, STORE_LABEL_LENGTH,
                   basename(path), hash);
    for (char *letter = name.text; *letter != '\0'; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '-')
            *letter = '_';
    return name;
}

int open_resolved(const char *path)
{
    AUTO_CLOSE int top = or_errno(open("/", O_PATH | O_DIRECTORY | O_CLOEXEC));
    const struct jail host = {.root = top, .submounts = true};
    return top < 0 ? top : jail_open(&host, path + strspn(path, "/"), O_PATH | O_DIRECTORY);
}
