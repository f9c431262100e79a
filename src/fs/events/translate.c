#include "events/translate.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "access/policy_check.h"
#include "cache/revalidate.h"
#include "events/fake_replies.h"
#include "events/rename_barrier.h"
#include "files/handles.h"
#include "notify/notify_kernel.h"
#include "resolve/lookup_name.h"
#include "resolve/resolve_node.h"
#include "wsfs/cleanup.h"

/* Replaying a directory's creation detaches what is mounted on it. After this long, one that the
 * kernel has looked up may have a mount, and gets an attribute event instead. */
#define YOUNG_DIRECTORY_TIME (20 * MILLISECOND)
#define MAX_TAKES 8
#define REPEATED_CLOSE_TIME (5 * SECOND)

/* What the host has at a place, as the mount shows it. */
struct present {
    struct place place;
    bool is_reachable; /* the directory is still in the workspace */
    bool exists;
    struct sighting seen;
};

static int write_path(struct fs *fs, struct place place, char out[static HERALD_PATH_BYTES])
{
    AUTO(node_path_free) struct node_path path;
    int r = node_path(&fs->nodes, place.dir, 0, &path);
    if (r < 0)
        return r;
    const char *slash = path.text[0] != '\0' && place.name[0] != '\0' ? "/" : "";
    int length = snprintf(out, HERALD_PATH_BYTES, "%s%s%s", path.text, slash, place.name);
    return length < HERALD_PATH_BYTES ? 0 : -ENAMETOOLONG;
}

static int send_order(struct stage *stage, const struct herald_order *order)
{
    if (!stage->is_broken && send(stage->channel, order, sizeof *order, MSG_NOSIGNAL) < 0)
        stage->is_broken = true;
    return stage->is_broken ? -EPIPE : 0;
}

static int await_answer(struct stage *stage)
{
    struct pollfd sources[] = {{stage->channel, POLLIN, 0}, {stage->stop, POLLIN, 0}};
    while (poll(sources, ARRAY_SIZE(sources), -1) < 0 && errno == EINTR)
        continue;
    int32_t answer = 0;
    stage->is_broken = recv(stage->channel, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer;
    return stage->is_broken ? -EPIPE : answer;
}

/* PLACE is what the order is about, and FROM is for a rename. SCENE may be NULL. */
static int perform(struct stage *stage, enum herald_action action, mode_t type, struct place place,
                   const struct place *from, const struct scene *scene)
{
    struct herald_order order = {.action = action, .type = type & S_IFMT};
    int r = write_path(stage->fs, place, order.path);
    if (r == 0 && from)
        r = write_path(stage->fs, *from, order.from);
    if (r < 0)
        return r;

    for (int i = 0; i < MAX_TAKES; i++) {
        charade_begin(stage->fs, scene);
        r = send_order(stage, &order);
        if (r == 0)
            r = await_answer(stage);
        if (charade_end(stage->fs) || !scene)
            return r;
        if (r != -ENOENT)
            break;
        /* Somebody has looked the name up since, and the kernel went by that without asking. */
        kernel_expire_entry(stage->fs, from ? *from : place);
    }
    return -ESRCH;
}

bool stage_probe(struct stage *stage)
{
    uint64_t secret = 0;
    if (getrandom(&secret, sizeof secret, 0) < 0)
        return false;
    char name[32];
    (void)snprintf(name, sizeof name, ".wsfs-%" PRIx64, secret);
    struct scene scene = {{{.place = {stage->fs->nodes.root, name}}}};
    return perform(stage, HERALD_PROBE, 0, scene.roles[0].place, NULL, &scene) == -ENOENT;
}

void stage_rest(struct stage *stage)
{
    (void)send_order(stage, &(struct herald_order){.action = HERALD_REST});
}

static bool is_audible(const struct rule_state *state)
{
    return guard_permits(state, ACTION_SEE) && guard_permits(state, ACTION_LIST);
}

static struct present look_at(struct fs *fs, struct place place)
{
    struct present present = {.place = place};
    AUTO_CLOSE int dir = node_open_known(fs, place.dir, O_PATH | O_DIRECTORY, NULL);
    int r = dir < 0 ? dir : entry_sight(fs, place, dir, &present.seen);
    present.is_reachable = r == 0 || r == -ENOENT;
    present.exists = r == 0 && is_audible(present.seen.state);
    return present;
}

/* A node for a name that is gone, of which the kernel knows nothing else. */
static struct node *make_ghost(struct fs *fs, const struct node *dir, mode_t type)
{
    struct sighting seen = {.stat.st = node_saved_stat(&fs->nodes, dir), .state = dir->state};
    seen.stat.st.st_ino = 0;
    seen.stat.st.st_mode = type;
    struct node *ghost = NULL;
    if (nodes_learn(&fs->nodes, &seen, 0, &ghost) < 0)
        return NULL;
    node_set(ghost, NODE_GONE);
    node_save_stat(&fs->nodes, ghost, &seen.stat.st);
    return ghost;
}

/* The node that has lost PRESENT's name, so that watches on the file itself hear of it; or NULL.
 * Never a directory that lives on elsewhere: the kernel would take it for dead. */
static struct node *find_predecessor(struct fs *fs, const struct present *present)
{
    AUTO_NODE(past, fs, nodes_find(&fs->nodes, present->place.dir, present->place.name, true));
    if (!past.node || (node_is_dir(past.node) && !node_has(past.node, NODE_GONE)) ||
        (present->exists && !node_has(past.node, NODE_GONE) &&
         node_is(past.node, &present->seen.stat)))
        return NULL;
    return take_pointer(&past.node);
}

/* With ONLY_IF_KNOWN, nothing is raised unless the mount has shown something under the name. */
static void stage_removal(struct stage *stage, const struct present *present, bool was_dir,
                          bool only_if_known)
{
    struct fs *fs = stage->fs;
    struct place place = present->place;
    if (!present->is_reachable || !is_audible(guard_state(fs, place, was_dir)))
        return;
    AUTO_NODE(gone, fs, find_predecessor(fs, present));
    if (!gone.node && !only_if_known)
        gone.node = make_ghost(fs, place.dir, was_dir ? S_IFDIR : S_IFREG);
    if (!gone.node)
        return;

    struct scene scene = {{{place, gone.node}}};
    (void)perform(stage, HERALD_REMOVE, gone.node->type, place, NULL, &scene);
    kernel_drop_attributes(fs, gone.node);
}

static bool may_bear_a_mount(struct fs *fs, const struct present *present, int64_t heard_at)
{
    if (!S_ISDIR(present->seen.stat.st.st_mode) || clock_now() - heard_at < YOUNG_DIRECTORY_TIME)
        return false;
    AUTO_NODE(dir, fs, nodes_find(&fs->nodes, present->place.dir, present->place.name, false));
    return dir.node && node_is_known_to_kernel(&fs->nodes, dir.node);
}

static void stage_creation(struct stage *stage, const struct present *present, int64_t heard_at)
{
    mode_t type = present->seen.stat.st.st_mode;
    struct scene scene = {{{.place = present->place}}};
    if (may_bear_a_mount(stage->fs, present, heard_at))
        (void)perform(stage, HERALD_ATTRIBUTES, type, present->place, NULL, NULL);
    else
        (void)perform(stage, HERALD_CREATE, type, present->place, NULL, &scene);
}

/* As a real rename, which also carries working directories and mounts along. */
static int stage_rename(struct stage *stage, const struct present *from, const struct present *to)
{
    struct fs *fs = stage->fs;
    const struct stat *st = &to->seen.stat.st;
    if (!to->exists || !from->is_reachable ||
        (from->exists && S_ISDIR(from->seen.stat.st.st_mode)) ||
        !is_audible(guard_state(fs, from->place, S_ISDIR(st->st_mode))))
        return -ENOENT;

    /* It would be shown in a directory from which its depth is never judged. */
    if (S_ISLNK(st->st_mode) && from->place.dir != to->place.dir)
        return -EXDEV;

    AUTO_NODE(moved, fs, NULL);
    int r = entry_refresh(fs, to->place, 0, &moved.node);
    if (r < 0)
        return r;
    if (!node_is(moved.node, &to->seen.stat))
        return -ENOENT;
    AUTO_NODE(replaced, fs, find_predecessor(fs, to));

    struct scene scene = {{{from->place, moved.node}, {to->place, replaced.node}}};
    if (node_is_dir(moved.node) && from->place.dir != to->place.dir)
        crossing_begin(fs, moved.node, to->place.dir);
    /* If the kernel has the directory under its new name already, this lookup takes it back. The
     * one inside rename() could not. */
    if (node_is_dir(moved.node))
        (void)perform(stage, HERALD_PROBE, st->st_mode, from->place, NULL, &scene);
    r = perform(stage, HERALD_RENAME, st->st_mode, to->place, &from->place, &scene);
    crossing_end(fs);
    if (replaced.node)
        kernel_drop_attributes(fs, replaced.node);
    return r;
}

/* Writes that the kernel passes through reach the watcher as the host's, and have been heard. */
static bool was_written_here(struct fs *fs, const struct present *present)
{
    if (!fs->passthrough)
        return false;
    AUTO_NODE(file, fs, nodes_find(&fs->nodes, present->place.dir, present->place.name, false));
    return file.node && (handles_pass_writes(fs, file.node) ||
                         pages_are_as_passed(file.node, &present->seen.stat.st));
}

/* What is written through another mount with passthrough is closed twice on the host: by the kernel
 * and then by that mount's daemon. Returns KINDS without a close that repeats the last one. */
static unsigned drop_repeated_close(struct stage *stage, const struct present *present,
                                    unsigned kinds)
{
    const struct stat *st = &present->seen.stat.st;
    struct raised_close *last = &stage->closes[hash_number(st->st_ino) % RECENT_CLOSES];
    if (kinds & (CHANGE_NAME | CHANGE_CONTENT))
        *last = (struct raised_close){0};
    if (!(kinds & CHANGE_CLOSED))
        return kinds;

    int64_t parts[] = {(int64_t)st->st_ino, st->st_size, nanoseconds(st->st_mtim)};
    struct raised_close next = {hash_bytes(0, parts, sizeof parts), clock_now()};
    bool repeats = last->stamp == next.stamp && next.at - last->at < REPEATED_CLOSE_TIME;
    *last = repeats ? (struct raised_close){0} : next;
    return repeats ? kinds & ~(unsigned)CHANGE_CLOSED : kinds;
}

static void stage_edits(struct stage *stage, const struct present *present, unsigned kinds)
{
    mode_t mode = present->seen.stat.st.st_mode;
    if (was_written_here(stage->fs, present))
        kinds &= ~(unsigned)(CHANGE_CONTENT | CHANGE_CLOSED);
    kinds = drop_repeated_close(stage, present, kinds);

    if (kinds & CHANGE_CONTENT)
        (void)perform(stage, HERALD_MODIFY, mode, present->place, NULL, NULL);
    if (kinds & CHANGE_ATTRIBUTES)
        (void)perform(stage, HERALD_ATTRIBUTES, mode, present->place, NULL, NULL);
    /* While the herald had a program open for writing, running it would be ETXTBSY. */
    if ((kinds & CHANGE_CLOSED) && S_ISREG(mode) && !(mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        (void)perform(stage, HERALD_CLOSE_WRITE, mode, present->place, NULL, NULL);
}

static void stage_directory_itself(struct stage *stage, struct place place)
{
    AUTO_CLOSE int fd = node_open_known(stage->fs, place.dir, O_PATH, NULL);
    if (fd >= 0)
        (void)perform(stage, HERALD_ATTRIBUTES, S_IFDIR, place, NULL, NULL);
}

void stage_change(struct stage *stage, const struct change *change)
{
    if (change->place.name[0] == '\0') {
        stage_directory_itself(stage, change->place);
        return;
    }

    unsigned kinds = change->kinds;
    bool was_dir = kinds & CHANGE_DIRECTORY;
    struct present present = look_at(stage->fs, change->place);
    if (change->from.dir) {
        struct present from = look_at(stage->fs, change->from);
        if (stage_rename(stage, &from, &present) == 0)
            return;
        if (!from.exists)
            stage_removal(stage, &from, was_dir, false);
    }

    /* A name that came and went unseen, as a temporary file does, raises nothing. */
    bool arrived = kinds & (CHANGE_CREATED | CHANGE_MOVED_IN);
    bool spares_mount = present.exists && may_bear_a_mount(stage->fs, &present, change->heard_at);
    if ((kinds & (CHANGE_REMOVED | CHANGE_MOVED_IN)) && !spares_mount)
        stage_removal(stage, &present, was_dir, arrived || present.exists);
    if (!present.exists)
        return;
    if (arrived)
        stage_creation(stage, &present, change->heard_at);
    stage_edits(stage, &present, kinds);
}
