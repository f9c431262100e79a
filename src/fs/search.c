#include "search.h"

#include <stdio.h>
#include <string.h>

#include "entries.h"
#include "listing.h"
#include "locate.h"
#include "watch.h"
#include "wsfs/cleanup.h"
#include "wsfs/path.h"

#define MAX_DIRECTORIES 50000

/* Looks each component of PATH up, as the kernel would, so that the rules apply to the new place.
 * Returns whether it ends at DIR. */
static bool learn_path(struct fs *fs, const char *path, const struct node *dir)
{
    AUTO_NODE(reached, fs, node_ref(&fs->nodes, fs->nodes.root));
    size_t length = 0;
    for (const char *start; reached.node && (start = path_next(&path, &length));) {
        char name[NAME_MAX + 1];
        (void)snprintf(name, sizeof name, "%.*s", (int)length, start);
        AUTO_NODE(parent, fs, take_pointer(&reached.node));
        (void)entry_refresh(fs, (struct place){parent.node, name}, LEARN_BY_SEARCH, &reached.node);
    }
    return reached.node == dir;
}

/* Lists PATH, and adds the directories in it to QUEUE unless that is NULL. */
static bool search_in(struct fs *fs, const char *path, const struct node *dir,
                      struct strlist *queue)
{
    AUTO_CLOSE int fd = jail_open(fs->jail, path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return false;

    struct listing listing;
    listing_init(&listing, fd, LISTING_BYTES);
    for (const struct dirent64 *entry; listing_next(&listing, &entry) > 0;) {
        if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) ||
            is_dot_or_dotdot(entry->d_name))
            continue;
        AUTO_FREE char *child = NULL;
        if (asprintf(&child, "%s%s%s", path, path[0] != '\0' ? "/" : "", entry->d_name) < 0) {
            child = NULL;
            return false;
        }
        if (entry->d_ino == dir->ino && learn_path(fs, child, dir))
            return true;
        if (queue && queue->count < MAX_DIRECTORIES && strlen(child) < PATH_MAX)
            (void)strlist_add(queue, child);
    }
    return false;
}

static bool search_old_parent(struct fs *fs, const struct node *dir)
{
    AUTO_NODE(parent, fs, node_parent(&fs->nodes, dir));
    if (!parent.node)
        return false;
    AUTO(node_path_free) struct node_path path;
    return node_path(&fs->nodes, parent.node, 0, &path) == 0 && search_in(fs, path.text, dir, NULL);
}

bool search_for(struct fs *fs, struct node *dir)
{
    /* The watcher may be about to hear that there is nothing to find. */
    (void)watch_drain(fs);
    if (node_has(dir, NODE_GONE | NODE_LOST))
        return false;
    if (search_old_parent(fs, dir))
        return true;

    AUTO(strlist_free) struct strlist queue = {0};
    if (strlist_add(&queue, "") < 0)
        return false;
    for (size_t i = 0; i < queue.count; i++)
        if (search_in(fs, queue.items[i], dir, &queue))
            return true;
    node_set(dir, NODE_LOST);
    return false;
}
