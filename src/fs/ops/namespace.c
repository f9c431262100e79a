#include "ops/namespace.h"

#include "access/credentials.h"
#include "access/policy_check.h"
#include "access/symlink_depth.h"
#include "files/deferred_close.h"
#include "ops/lookup.h"
#include "resolve/estale_retry.h"
#include "resolve/lookup_name.h"
#include "resolve/resolve_node.h"
#include "wsfs/cleanup.h"
#include "wsfs/links.h"

int namespace_explain_clash(const struct request *request, struct place place, int dir)
{
    struct lookup_result seen;
    if (lookup_stat(request->fs, place, dir, &seen) < 0 || policy_permits(seen.state, ACTION_SEE))
        return -EEXIST;
    int r = policy_check_name(request, place, seen.state, ACTION_REPLACE);
    return r < 0 ? r : -EEXIST;
}

/* Answers the creation at PLACE of a file of MODE's type, whose system call returned RESULT. */
static int finish(struct request *request, struct place place, int dir, mode_t mode, int result,
                  struct entry *entry)
{
    retry_end(request);
    if (result == -EEXIST)
        return namespace_explain_clash(request, place, dir);
    int r = result < 0 ? result : entry_find(request, place, dir, entry);
    if (r < 0 || entry->node->type == (mode & S_IFMT))
        return r;

    /* The host has taken the name since. The kernel would answer EIO, and never forget the node. */
    fs_forget(request->fs, entry->node, 1);
    return -EEXIST;
}

/* TARGET is for a link, and DEVICE for a device node. */
static int make(struct request *request, struct place place, mode_t mode, dev_t device,
                const char *target, struct entry *entry)
{
    AUTO_CLOSE_AFTER_REPLY int dir = node_open_dir(request, place.dir);
    int r = dir < 0 ? dir : credentials_begin_creating(request);
    if (r < 0)
        return r;

    if (S_ISLNK(mode))
        r = jail_symlink(dir, place.name, target);
    else if (S_ISDIR(mode))
        r = jail_mkdir(dir, place.name, mode & ALLPERMS);
    else
        r = jail_mknod(dir, place.name, credentials_safe_mode(request->fs, mode), device);
    credentials_end_creating(request);
    return finish(request, place, dir, mode, r, entry);
}

int fs_make(struct request *request, struct place place, mode_t mode, dev_t device,
            struct entry *entry)
{
    if (S_ISLNK(mode))
        return -EINVAL;
    const struct rule_state *state = NULL;
    int r = policy_check_new_name(request, place, mode, &state);
    if (r == 0)
        r = credentials_check_device(request, place, mode);
    return r < 0 ? r : make(request, place, mode, device, NULL, entry);
}

static int deny_link(const struct request *request, struct place place, int error,
                     enum link_verdict verdict, const char *target)
{
    char why[sizeof((struct denial *)NULL)->rule];
    link_explain(verdict, target, why, sizeof why);
    return policy_deny(request, place, error, SETTING_SYMLINKS, why);
}

int fs_symlink(struct request *request, struct place place, const char *target, struct entry *entry)
{
    const struct rule_state *state = NULL;
    int r = policy_check_new_name(request, place, S_IFLNK, &state);
    if (r < 0)
        return r;

    unsigned steps = 0;
    enum link_verdict verdict = link_judge(request->fs->settings, target, &steps);
    if (verdict == LINK_ADMITTED && !symlink_depth_fits(request->fs, place.dir, steps))
        verdict = LINK_ESCAPES;
    if (verdict != LINK_ADMITTED)
        return deny_link(request, place, EPERM, verdict, target);
    return make(request, place, S_IFLNK, 0, target, entry);
}

int fs_readlink(struct request *request, struct node *node, char target[static PATH_MAX])
{
    AUTO_CLOSE_AFTER_REPLY int fd = node_open(request, node, O_PATH, NULL);
    int r = fd < 0 ? fd : jail_readlink(fd, target, PATH_MAX);
    if (r < 0)
        return r;

    unsigned steps = 0;
    enum link_verdict verdict = link_judge(request->fs->settings, target, &steps);
    if (verdict == LINK_ADMITTED && steps > 0 && !symlink_depth_reserve(request->fs, node, steps))
        verdict = LINK_ESCAPES;
    if (verdict != LINK_ADMITTED)
        return deny_link(request, (struct place){node, NULL}, EACCES, verdict, target);
    return 0;
}

/* A second name would keep a privileged file alive after the host has replaced it. */
static int check_privileged_link(const struct request *request, struct place place, int fd,
                                 const struct stat *st)
{
    if (credentials_safe_mode(request->fs, st->st_mode) != st->st_mode)
        return policy_deny(request, place, EPERM, SETTING_ALLOW_SETID,
                           "a link to a set-id file; --allow-setid would admit it");
    if (credentials_has_capabilities(request->fs, fd, st))
        return policy_deny(request, place, EPERM, SETTING_ALLOW_SETID,
                           "a link to a file with capabilities; --allow-setid would admit it");
    return credentials_check_device(request, place, st->st_mode);
}

int fs_link(struct request *request, struct node *node, struct place place, struct entry *entry)
{
    const struct rule_state *state = NULL;
    int r = policy_check_node(request, node, ACTION_LINK_FROM);
    if (r == 0)
        r = policy_check_new_name(request, place, node->type, &state);
    if (r < 0)
        return r;

    AUTO_CLOSE_AFTER_REPLY int dir = node_open_dir(request, place.dir);
    if (dir < 0)
        return dir;
    struct jail_stat stat;
    AUTO_CLOSE_AFTER_REPLY int fd = node_open(request, node, O_PATH, &stat);
    r = fd < 0 ? fd : check_privileged_link(request, place, fd, &stat.st);
    if (r < 0)
        return r;

    node_set(node, NODE_TOUCHED);
    r = jail_link(fd, dir, place.name);
    /* A file from O_TMPFILE gets its verdicts with its first name. */
    if (r == 0 && stat.st.st_nlink == 0)
        node->state = state;
    return finish(request, place, dir, node->type, r, entry);
}

int namespace_recheck_sticky(const struct request *request, struct place place, int dir,
                             const struct node *other_dir)
{
    struct fs *fs = request->fs;
    uid_t caller = request->caller.uid;
    if (!fs->privileged || caller == 0)
        return 0;
    struct stat parent = node_saved_stat(&fs->nodes, place.dir);
    struct lookup_result seen;
    if (!(parent.st_mode & S_ISVTX) || lookup_stat(fs, place, dir, &seen) < 0)
        return 0;
    credentials_show(fs, &parent);
    credentials_show(fs, &seen.stat.st);
    if (caller == parent.st_uid || caller == seen.stat.st.st_uid)
        return 0;

    /* The caller may have a capability, which the kernel then confirms on the present file. A
     * retry that it refused is still on record, so the file must also have been looked up. */
    AUTO_NODE(known, fs, nodes_find(&fs->nodes, place.dir, place.name, false));
    bool is_retry = retry_follows(request, place.dir) || retry_follows(request, other_dir);
    if (is_retry && known.node && node_is(known.node, &seen.stat))
        return 0;
    return retry_begin(request, place.dir);
}

int fs_remove(struct request *request, struct place place, bool is_dir)
{
    struct fs *fs = request->fs;
    int r = policy_check_name(request, place, policy_state(fs, place, is_dir), ACTION_REMOVE);
    if (r < 0)
        return r;

    AUTO_CLOSE_AFTER_REPLY int dir = node_open_dir(request, place.dir);
    r = dir < 0 ? dir : namespace_recheck_sticky(request, place, dir, place.dir);
    if (r == 0)
        r = jail_unlink(dir, place.name, is_dir ? AT_REMOVEDIR : 0);
    if (r < 0)
        return r;

    retry_end(request);
    nodes_remove(&fs->nodes, place.dir, place.name);
    return 0;
}
