#include "ops/xattrs.h"

#include <linux/limits.h>
#include <string.h>

#include "access/credentials.h"
#include "access/policy_check.h"
#include "files/deferred_close.h"
#include "resolve/estale_recovery.h"
#include "resolve/estale_retry.h"
#include "resolve/resolve_node.h"
#include "wsfs/cleanup.h"

static bool is_acl(const char *key)
{
    return strcmp(key, "system.posix_acl_access") == 0 ||
           strcmp(key, "system.posix_acl_default") == 0;
}

static bool is_served(const char *key)
{
    return strncmp(key, "user.", strlen("user.")) == 0 || is_acl(key);
}

int fs_getxattr(struct request *request, struct node *node, const char *key, char *value,
                size_t size)
{
    if (!is_served(key) || (!is_acl(key) && !policy_permits(node->state, ACTION_LIST)))
        return -ENODATA;
    AUTO_CLOSE_AFTER_REPLY int fd = node_open(request, node, O_PATH, NULL);
    int r = fd < 0 ? fd : jail_getxattr(fd, key, value, size);
    /* The kernel would fail the permission check that asked, on a filesystem without ACLs. */
    return r == -EOPNOTSUPP && is_acl(key) ? -ENODATA : r;
}

int fs_listxattr(struct request *request, struct node *node, char *keys, size_t size)
{
    if (!policy_permits(node->state, ACTION_LIST))
        return 0;
    AUTO_CLOSE_AFTER_REPLY int fd = node_open(request, node, O_PATH, NULL);
    if (fd < 0)
        return fd;
    AUTO_FREE char *all = malloc(XATTR_LIST_MAX);
    int total = all ? jail_listxattr(fd, all, XATTR_LIST_MAX) : -ENOMEM;
    if (total < 0)
        return total;

    size_t used = 0;
    for (const char *key = all; key < all + total; key += strlen(key) + 1) {
        if (!is_served(key))
            continue;
        size_t length = strlen(key) + 1;
        if (size > 0 && used + length > size)
            return -ERANGE;
        if (size > 0)
            memcpy(keys + used, key, length);
        used += length;
    }
    return (int)used;
}

static int store(int fd, const char *key, const char *value, size_t size, int flags)
{
    return value ? jail_setxattr(fd, key, value, size, flags) : jail_removexattr(fd, key);
}

int fs_setxattr(struct request *request, struct node *node, const char *key, const char *value,
                size_t size, int flags)
{
    struct place place = {node, NULL};
    int r = policy_check_node(request, node, ACTION_MODIFY);
    if (r < 0)
        return r;
    if (!is_served(key))
        return value ? policy_deny(request, place, EPERM, SETTING_ALLOW_SETID,
                                   "only user.* and ACL attributes can be set")
                     : -ENODATA;
    r = credentials_check_device(request, place, node->type);
    if (r < 0)
        return r;

    walk_begin_change(request, node, false);
    struct jail_stat stat;
    AUTO_CLOSE_AFTER_REPLY int fd = node_open(request, node, O_PATH, &stat);
    r = fd < 0 ? fd : walk_confirm_name(request, node);
    if (r < 0)
        return r;
    retry_end(request);
    node_set(node, NODE_TOUCHED);
    if (!is_acl(key))
        return store(fd, key, value, size, flags);

    /* An ACL could let more users run a privileged file. */
    r = credentials_strip_setid(request->fs, fd, &stat.st);
    if (r == 0)
        r = credentials_strip_capabilities(request->fs, fd, &stat.st);
    if (r < 0)
        return r;
    credentials_keep_setgid(request->fs, true);
    r = store(fd, key, value, size, flags);
    credentials_keep_setgid(request->fs, false);
    return r;
}
