/* The wsfs mounts that the caller can find: those in its mount table, joined with the supervisors
 * that answer it. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "wsfs/control.h"
#include "wsfs/error.h"
#include "wsfs/mountinfo.h"

/* At least one of the two is set. */
struct mount_list_item {
    const struct mount_entry *mount; /* NULL if it was detached, or is in another namespace */
    const struct control_peer *peer; /* NULL if it is dead, or another user's */
};

struct mount_list {
    struct mount_list_item *items; /* of mounts on one path, the topmost comes last */
    size_t count;
    struct mount_table table;
    struct control_peers peers;
};

/* Finds them all, or those at MOUNTPOINT unless it is NULL; none there is an error. Call
 * mount_list_free() whatever it returns. */
int mount_list_load(struct mount_list *list, const char *mountpoint, struct error *error);

void mount_list_free(struct mount_list *list);

/* Opens the root of ITEM's mount. EBUSY if another mount covers it. */
int mount_list_open(const struct mount_list *list, const struct mount_list_item *item);

/* The supervisor's status with the state and the owner added, or what the table has. */
json_t *mount_list_describe(const struct mount_list *list, const struct mount_list_item *item);

/* The forms that a path and a device number have in a status. */
json_t *mount_list_path(const char *path);
json_t *mount_list_device(dev_t device);
