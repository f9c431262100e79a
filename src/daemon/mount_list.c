#include "wsfs/mount_list.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "wsfs/admit.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/mountpoint.h"

json_t *mount_list_path(const char *path)
{
    char escaped[4 * PATH_MAX];
    return json_string(escape_text(escaped, sizeof escaped, path));
}

json_t *mount_list_device(dev_t device)
{
    return json_sprintf("%u:%u", major(device), minor(device));
}

/* Takes VALUE. */
static bool peer_says(const struct control_peer *peer, const char *key, json_t *value)
{
    bool equal = json_equal(json_object_get(peer->status, key), value);
    json_decref(value);
    return equal;
}

/* Only the mount's owner is believed to serve it. */
static bool serves(const struct control_peer *peer, const struct mount_entry *mount)
{
    return mount_is_wsfs(mount) && peer->owner == mount_owner(mount) &&
           peer_says(peer, "device", mount_list_device(mount->device));
}

static void add_detached(struct mount_list *list, const struct control_peer *peer, const char *path)
{
    if (path && !peer_says(peer, "mountpoint", mount_list_path(path)))
        return;
    for (size_t i = 0; i < list->table.count; i++) {
        const struct mount_entry *mount = &list->table.entries[i];
        if (serves(peer, mount) && (!path || strcmp(mount->path, path) == 0))
            return;
    }
    list->items[list->count++] = (struct mount_list_item){.peer = peer};
}

static void add_mounted(struct mount_list *list, const struct mount_entry *mount, const char *path)
{
    if (!mount_is_wsfs(mount) || (path && strcmp(mount->path, path) != 0))
        return;
    struct mount_list_item item = {.mount = mount};
    for (size_t i = 0; i < list->peers.count; i++)
        if (serves(&list->peers.items[i], mount))
            item.peer = &list->peers.items[i];
    list->items[list->count++] = item;
}

static int collect(struct mount_list *list, const char *path)
{
    int r = control_ask_all(&list->peers);
    if (r == 0)
        r = mount_table_read(&list->table);
    if (r < 0)
        return r;

    list->items = calloc(list->peers.count + list->table.count + 1, sizeof *list->items);
    if (!list->items)
        return -ENOMEM;
    for (size_t i = 0; i < list->peers.count; i++)
        add_detached(list, &list->peers.items[i], path);
    for (size_t i = 0; i < list->table.count; i++)
        add_mounted(list, &list->table.entries[i], path);
    return 0;
}

int mount_list_load(struct mount_list *list, const char *mountpoint, struct error *error)
{
    *list = (struct mount_list){0};
    AUTO_FREE char *resolved = NULL;
    int walked = 0;
    if (mountpoint) {
        struct declared_path declared = {
            .role = "mountpoint", .path = mountpoint, .origin = "command line"};
        walked = admit_walk(&declared, &resolved, error);
        if (walked >= 0)
            close(walked);
    }

    /* A supervisor may outlive its mountpoint, so a path that is gone is taken as written. */
    int r = collect(list, walked < 0 ? mountpoint : resolved);
    if (r < 0)
        return error_errno(error, r, "cannot list the mounts");
    if (!mountpoint || list->count > 0)
        return 0;
    if (walked < 0)
        return walked;
    return error_set(error, ENOENT, "\"%s\" is not a wsfs mount\n\"wsfs status\" lists them.",
                     ESCAPED(resolved));
}

void mount_list_free(struct mount_list *list)
{
    free(list->items);
    mount_table_free(&list->table);
    control_peers_free(&list->peers);
    *list = (struct mount_list){0};
}

int mount_list_open(const struct mount_list *list, const struct mount_list_item *item)
{
    AUTO_CLOSE int top = or_errno(open(item->mount->path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (top < 0)
        return top;
    return mount_table_find(&list->table, top) == item->mount ? take_fd(&top) : -EBUSY;
}

static const char *state_of(const struct mount_list *list, const struct mount_list_item *item)
{
    if (item->peer)
        return item->mount ? "serving" : "detached";
    AUTO_CLOSE int root = mount_list_open(list, item);
    return root >= 0 && mountpoint_is_dead(root) ? "dead" : "unknown";
}

json_t *mount_list_describe(const struct mount_list *list, const struct mount_list_item *item)
{
    const struct mount_entry *mount = item->mount;
    assert(mount || item->peer);
    json_t *status = item->peer ? json_copy(item->peer->status) : json_object();
    if (mount)
        json_object_set_new(status, "mountpoint", mount_list_path(mount->path));
    if (mount && !item->peer) {
        json_object_set_new(status, "source", mount_list_path(mount->source));
        json_object_set_new(status, "device", mount_list_device(mount->device));
    }
    json_object_set_new(status, "state", json_string(state_of(list, item)));
    json_object_set_new(status, "owner",
                        json_integer(item->peer ? item->peer->owner : mount_owner(mount)));
    return status;
}
