#include "events/fake_replies.h"

#include <linux/fuse.h>
#include <string.h>

#include "access/symlink_depth.h"
#include "notify/notify_kernel.h"
#include "ops/attributes.h"
#include "resolve/lookup_name.h"
#include "resolve/resolve_node.h"
#include "wsfs/mutex.h"

#define MAX_WAIT SECOND

struct charade {
    _Atomic pid_t herald;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    const struct scene *scene;
    bool was_looked_up;                 /* the first role */
    const struct node *_Atomic touched; /* by this order's SETATTR; only ever compared */
};

int charade_create(struct fs *fs, pid_t herald)
{
    fs->charade = malloc(sizeof *fs->charade);
    if (!fs->charade)
        return -ENOMEM;
    *fs->charade = (struct charade){
        .herald = herald, .lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
    return 0;
}

void charade_destroy(struct fs *fs)
{
    free(fs->charade);
}

void charade_dismiss(struct fs *fs)
{
    fs->charade->herald = -1;
}

/* The kernel fills the id in, and the supervisor keeps it from reuse while the worker lives. */
bool charade_is_for(const struct request *request)
{
    const struct charade *charade = request->fs->charade;
    return charade && request->caller.pid == charade->herald;
}

bool charade_refuses(const struct fs *fs, pid_t caller, uint32_t opcode)
{
    static const uint32_t pretended_or_harmless[] = {
        FUSE_LOOKUP,  FUSE_GETATTR, FUSE_GETXATTR, FUSE_SETATTR, FUSE_MKNOD,   FUSE_MKDIR,
        FUSE_SYMLINK, FUSE_UNLINK,  FUSE_RMDIR,    FUSE_RENAME,  FUSE_RENAME2, FUSE_OPEN,
        FUSE_FLUSH,   FUSE_RELEASE, FUSE_WRITE, /* of dirty pages, in its name. Its own opens have
                                                   no handle to write to */
    };
    if (!fs->charade || caller != fs->charade->herald)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(pretended_or_harmless); i++)
        if (opcode == pretended_or_harmless[i])
            return false;
    return true;
}

void charade_begin(struct fs *fs, const struct scene *scene)
{
    LOCKED(&fs->charade->lock);
    fs->charade->scene = scene;
    fs->charade->was_looked_up = false;
}

bool charade_end(struct fs *fs)
{
    LOCKED(&fs->charade->lock);
    fs->charade->scene = NULL;
    fs->charade->touched = NULL;
    pthread_cond_broadcast(&fs->charade->ended);
    return fs->charade->was_looked_up;
}

void charade_await(struct fs *fs, const struct node *node)
{
    struct charade *charade = fs->charade;
    if (!charade || charade->touched != node)
        return;
    AUTO_PERMIT(permit, fs);
    if (!permit.fs)
        return;
    struct timespec deadline = to_timespec(clock_now() + MAX_WAIT);
    LOCKED(&charade->lock);
    if (charade->touched == node)
        (void)pthread_cond_clockwait(&charade->ended, &charade->lock, CLOCK_MONOTONIC, &deadline);
}

static const struct role *find_role(const struct charade *charade, struct place place)
{
    for (size_t i = 0; charade->scene && i < ARRAY_SIZE(charade->scene->roles); i++) {
        const struct role *role = &charade->scene->roles[i];
        if (role->place.dir == place.dir && strcmp(role->place.name, place.name) == 0)
            return role;
    }
    return NULL;
}

/* The kernel cuts the pages of an open file to the size that it is told, so this is taken late. */
static struct attributes attributes_of_role(struct fs *fs, struct node *node)
{
    AUTO_CLOSE int fd = handles_duplicate(fs, node);
    if (fd < 0)
        fd = node_open_known(fs, node, O_PATH, NULL);
    struct jail_stat stat;
    if (fd >= 0 && jail_stat(fd, &stat) == 0)
        node_save_stat(&fs->nodes, node, &stat.st);
    else
        stat.st = node_saved_stat(&fs->nodes, node);
    if (stat.st.st_nlink == 0)
        stat.st.st_nlink = 1;
    return attributes_show(fs, &stat.st);
}

/* A lookup moves a directory that the kernel has elsewhere, and ".." then leads elsewhere too. */
static bool show_role(struct fs *fs, const struct role *role)
{
    if (node_is_dir(role->node) && !climb_allows_move(fs, role->node, role->place.dir))
        return false;
    node_show(&fs->nodes, role->node, role->place.dir);
    return true;
}

/* The answer is cached for no time, so that nobody else is served it. Hold the rename lock. */
static bool play_role(struct fs *fs, struct place place, struct entry *entry)
{
    LOCKED(&fs->charade->lock);
    const struct role *role = find_role(fs->charade, place);
    if (!role)
        return false;

    fs->charade->was_looked_up |= role == fs->charade->scene->roles;
    *entry = (struct entry){0};
    if (role->node && show_role(fs, role))
        *entry =
            (struct entry){.node = role->node, .attributes = attributes_of_role(fs, role->node)};
    return true;
}

int charade_lookup(struct request *request, struct place place, struct entry *entry)
{
    {
        LOCKED(&request->fs->rename_lock);
        if (play_role(request->fs, place, entry))
            return 0;
    }
    /* The herald is behind the host. It must leave no absence for others to find cached, nor have a
     * directory dropped, with its mounts, whose rename is still to come. After ENOMEM, the kernel
     * keeps what it has. */
    int r = fs_lookup(request, place, entry);
    return r == -ENOENT || (r == 0 && !entry->node) ? -ENOMEM : r;
}

int charade_setattr(struct request *request, struct node *node, const struct handle *handle,
                    const struct stat *wanted, int which, struct attributes *attributes)
{
    (void)handle, (void)wanted, (void)which;
    /* The kernel takes this answer even over news that has overtaken it. */
    request->fs->charade->touched = node;
    int r = fs_getattr(request, node, NULL, attributes);
    attributes->lifetime = 0;
    return r;
}

int charade_make(struct request *request, struct place place, mode_t mode, dev_t device,
                 struct entry *entry)
{
    (void)mode, (void)device;
    int r = fs_lookup(request, place, entry);
    return r == 0 && !entry->node ? -ENOENT : r;
}

int charade_symlink(struct request *request, struct place place, const char *target,
                    struct entry *entry)
{
    (void)target;
    return charade_make(request, place, S_IFLNK, 0, entry);
}

int charade_remove(struct request *request, struct place place, bool is_dir)
{
    (void)is_dir;
    LOCKED(&request->fs->charade->lock);
    if (!find_role(request->fs->charade, place))
        return -EPERM;
    /* Unless it asked, the kernel may have the name's next file there, and take that for dead. */
    return request->fs->charade->was_looked_up ? 0 : -ENOENT;
}

int charade_rename(struct request *request, struct place from, struct place to, unsigned flags)
{
    (void)flags;
    struct fs *fs = request->fs;
    AUTO_NODE(moved, fs, NULL);
    {
        LOCKED(&fs->charade->lock);
        const struct role *role = find_role(fs->charade, from);
        if (!role || !role->node || !find_role(fs->charade, to))
            return -EPERM;
        /* The kernel moves whatever it has under the name. That is the role only if it asked, which
         * it does with the directory locked. */
        if (!fs->charade->was_looked_up)
            return -ENOENT;
        moved.node = node_ref(&fs->nodes, role->node);
    }

    /* The kernel does move its entry, and ".." then leads elsewhere. */
    LOCKED(&fs->rename_lock);
    if (node_is_dir(moved.node) && !climb_allows_move(fs, moved.node, to.dir))
        return -EXDEV;
    node_settle(&fs->nodes, moved.node, to.dir);
    if (from.dir != to.dir)
        climb_note_move(fs, from, moved.node, to.dir, NULL);
    return 0;
}

int charade_open(struct request *request, struct node *node, struct fuse_file_info *info)
{
    (void)request, (void)node;
    info->fh = 0;
    info->direct_io = 1;
    info->keep_cache = 1;
    info->noflush = 1;
    return 0;
}
