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

json_t *roster_path(const char *path)
{
    char escaped[4 * PATH_MAX];
    return json_string(escape_text(escaped, sizeof escaped, path));
}

json_t *roster_device(dev_t device)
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
           peer_says(peer, "device", roster_device(mount->device));
}

static void add_detached(struct roster *roster, const struct control_peer *peer, const char *path)
{
    if (path && !peer_says(peer, "mountpoint", roster_path(path)))
        return;
    for (size_t i = 0; i < roster->table.count; i++) {
        const struct mount_entry *mount = &roster->table.entries[i];
        if (serves(peer, mount) && (!path || strcmp(mount->path, path) == 0))
            return;
    }
    roster->items[roster->count++] = (struct roster_item){.peer = peer};
}

static void add_mounted(struct roster *roster, const struct mount_entry *mount, const char *path)
{
    if (!mount_is_wsfs(mount) || (path && strcmp(mount->path, path) != 0))
        return;
    struct roster_item item = {.mount = mount};
    for (size_t i = 0; i < roster->peers.count; i++)
        if (serves(&roster->peers.items[i], mount))
            item.peer = &roster->peers.items[i];
    roster->items[roster->count++] = item;
}

static int collect(struct roster *roster, const char *path)
{
    int r = control_ask_all(&roster->peers);
    if (r == 0)
        r = mount_table_read(&roster->table);
    if (r < 0)
        return r;

    roster->items = calloc(roster->peers.count + roster->table.count + 1, sizeof *roster->items);
    if (!roster->items)
        return -ENOMEM;
    for (size_t i = 0; i < roster->peers.count; i++)
        add_detached(roster, &roster->peers.items[i], path);
    for (size_t i = 0; i < roster->table.count; i++)
        add_mounted(roster, &roster->table.entries[i], path);
    return 0;
}

int roster_load(struct roster *roster, const char *mountpoint, struct error *error)
{
    *roster = (struct roster){0};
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
    int r = collect(roster, walked < 0 ? mountpoint : resolved);
    if (r < 0)
        return error_errno(error, r, "cannot list the mounts");
    if (!mountpoint || roster->count > 0)
        return 0;
    if (walked < 0)
        return walked;
    return error_set(error, ENOENT, "\"%s\" is not a wsfs mount\n\"wsfs status\" lists them.",
                     ESCAPED(resolved));
}

void roster_free(struct roster *roster)
{
    free(roster->items);
    mount_table_free(&roster->table);
    control_peers_free(&roster->peers);
    *roster = (struct roster){0};
}

int roster_open(const struct roster *roster, const struct roster_item *item)
{
    AUTO_CLOSE int top = or_errno(open(item->mount->path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (top < 0)
        return top;
    return mount_table_find(&roster->table, top) == item->mount ? take_fd(&top) : -EBUSY;
}

static const char *state_of(const struct roster *roster, const struct roster_item *item)
{
    if (item->peer)
        return item->mount ? "serving" : "detached";
    AUTO_CLOSE int root = roster_open(roster, item);
    return root >= 0 && mountpoint_is_dead(root) ? "dead" : "unknown";
}

json_t *roster_describe(const struct roster *roster, const struct roster_item *item)
{
    const struct mount_entry *mount = item->mount;
    assert(mount || item->peer);
    json_t *status = item->peer ? json_copy(item->peer->status) : json_object();
    if (mount)
        json_object_set_new(status, "mountpoint", roster_path(mount->path));
    if (mount && !item->peer) {
        json_object_set_new(status, "source", roster_path(mount->source));
        json_object_set_new(status, "device", roster_device(mount->device));
    }
    json_object_set_new(status, "state", json_string(state_of(roster, item)));
    json_object_set_new(status, "owner",
                        json_integer(item->peer ? item->peer->owner : mount_owner(mount)));
    return status;
}
