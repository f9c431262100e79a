#include "wsfs/held_store.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/jail_tree.h"

int held_store_failure(const struct held_store *held, int cause, struct error *error)
{
    if (cause != -EBADMSG)
        return error_errno(error, cause, "cannot use the held changes in \"%s\"",
                           ESCAPED(held->store->path));
    return error_set(error, cause,
                     "the store \"%s\" is damaged: a part of its held changes is missing\n"
                     "Move \"" HELD_PART "\" out of it to start afresh.",
                     ESCAPED(held->store->path));
}

int held_store_open_area(const struct held_store *held, unsigned number, struct held_area *out)
{
    char path[32] = "current";
    if (number > 0)
        (void)snprintf(path, sizeof path, HELD_SUPERSEDED "/%u", number);
    AUTO_CLOSE int root = jail_open(&(struct jail){.root = held->dir}, path, O_PATH | O_DIRECTORY);
    return root == -ENOTDIR ? -EBADMSG : root < 0 ? root : held_area_open(out, root);
}

int held_store_open(struct held_store *out, const struct store *store, const struct jail *workspace,
                    bool create, struct error *error)
{
    AUTO(held_store_close) struct held_store held = HELD_STORE_NONE;
    held.store = store;
    held.workspace = workspace;
    AUTO_CLOSE int part = store_open_part(store, HELD_PART, create);
    int r = held.dir = part < 0 ? part : jail_reopen(part, O_RDONLY | O_DIRECTORY);
    if (r >= 0 && create)
        r = held_area_create(held.dir, "current");
    if (r >= 0)
        r = held_store_open_area(&held, 0, &held.current);
    if (r < 0)
        return held_store_failure(&held, r == -ENOTDIR ? -EBADMSG : r, error);
    *out = held;
    held = HELD_STORE_NONE;
    return 0;
}

void held_store_close(struct held_store *held)
{
    held_area_close(&held->current);
    close_fd(&held->dir);
}

int held_store_share(const struct held_store *held)
{
    return or_errno(TEMP_FAILURE_RETRY(flock(held->dir, LOCK_SH)));
}

int held_store_take(const struct held_store *held)
{
    int r = or_errno(flock(held->dir, LOCK_EX | LOCK_NB));
    return r == -EWOULDBLOCK ? -EBUSY : r;
}

int held_store_drop(const struct held_store *held, const struct held_change *change)
{
    AUTO(held_area_close) struct held_area area = HELD_AREA_NONE;
    int r = held_store_open_area(held, change->area, &area);
    if (r < 0)
        return r;
    return change->kind == HELD_REMOVED_DIR ? held_set_removed(&area, change->path, false)
                                            : held_drop(&area, change->path);
}

int held_store_discard(const struct held_store *held, const struct held_change *change)
{
    AUTO_FREE char *path = strdup(change->path);
    int r = path ? held_store_drop(held, change) : -ENOMEM;
    for (char *slash; r == 0 && change->area == 0 && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (held_find(&held->current, path) == HELD_REMOVED_DIR)
            r = held_set_removed(&held->current, path, false);
    }
    return r;
}

static int remove_entry(int dir, const char *name, void *unused)
{
    (void)unused;
    return jail_remove_tree(dir, name);
}

int held_store_clear(const struct store *store)
{
    AUTO_CLOSE int dir = jail_open_in(store->jail.root, HELD_PART, O_RDONLY | O_DIRECTORY);
    int r = dir < 0 ? dir : held_store_take(&(struct held_store){.dir = dir});
    return r == -ENOENT ? 0 : r < 0 ? r : jail_list(dir, remove_entry, NULL);
}
