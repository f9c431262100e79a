#include "wsfs/held_area.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "wsfs/cleanup.h"
#include "wsfs/file_content.h"
#include "wsfs/jail_tree.h"
#include "wsfs/path.h"
#include "wsfs/strlist.h"

#define RECORD_FORMAT "%016" PRIx64 " %016" PRIx64 " %d\n"
#define RECORD_SIZE (16 + 1 + 16 + 3)
#define INCOMING_RECORD "incoming-record"
#define DIRECTORY (O_PATH | O_DIRECTORY)

char *held_join(const char *dir, const char *name)
{
    char *path = NULL;
    return asprintf(&path, "%s%s%s", dir, dir[0] != '\0' ? "/" : "", name) < 0 ? NULL : path;
}

int held_open_parent(const struct jail *jail, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    AUTO_FREE char *dir = strndup(path, slash ? (size_t)(slash - path) : 0);
    return dir ? jail_open(jail, dir, DIRECTORY) : -ENOMEM;
}

/* The umask is that of whoever last made a file through the mount. */
static int make_directory(int dir, const char *name)
{
    int r = jail_mkdir(dir, name, S_IRWXU);
    AUTO_CLOSE int made = r < 0 ? r : jail_open_in(dir, name, DIRECTORY);
    r = made < 0 ? made : jail_chmod(made, S_IRWXU);
    return r < 0 ? r : take_fd(&made);
}

int held_area_create(int dir, const char *name)
{
    struct jail_stat found;
    if (jail_stat_in(dir, name, &found) == 0)
        return 0;
    char temporary[32];
    (void)snprintf(temporary, sizeof temporary, ".new-%d", getpid());
    (void)jail_remove_tree(dir, temporary);

    AUTO_CLOSE int root = make_directory(dir, temporary);
    AUTO_CLOSE int records = root < 0 ? root : make_directory(root, "records");
    AUTO_CLOSE int files = records < 0 ? records : make_directory(root, "files");
    int r = files < 0 ? files : jail_rename(dir, temporary, dir, name, 0);
    if (r < 0)
        (void)jail_remove_tree(dir, temporary);
    return r == -ENOTEMPTY || r == -EEXIST ? 0 : r;
}

int held_area_open(struct held_area *out, int root)
{
    AUTO(held_area_close) struct held_area area = HELD_AREA_NONE;
    int r = area.root = jail_reopen(root, O_RDONLY | O_DIRECTORY);
    if (r >= 0)
        r = area.records.root = jail_open_in(root, "records", DIRECTORY);
    if (r >= 0)
        r = area.files.root = jail_open_in(root, "files", DIRECTORY);
    if (r < 0)
        return r == -ENOENT || r == -ENOTDIR ? -EBADMSG : r;
    *out = area;
    area = HELD_AREA_NONE;
    return 0;
}

void held_area_close(struct held_area *area)
{
    close_fd(&area->root);
    close_fd(&area->records.root);
    close_fd(&area->files.root);
    if (area->generation)
        (void)munmap((void *)take_pointer(&area->generation), sizeof(uint64_t));
}

int held_area_map_generation(struct held_area *area)
{
    AUTO_CLOSE int fd = jail_create(area->root, "generation", O_RDWR, S_IRUSR | S_IWUSR);
    if (fd == -EEXIST)
        fd = jail_open_in(area->root, "generation", O_RDWR);
    if (fd < 0)
        return fd;
    /* On a full disk, the first store to a hole would raise SIGBUS. */
    int r = -posix_fallocate(fd, 0, sizeof(uint64_t));
    if (r < 0)
        return r;
    void *page = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return negative_errno();
    area->generation = page;
    return 0;
}

static void next_generation(const struct held_area *area)
{
    if (area->generation)
        ++*area->generation;
}

int held_area_lock(const struct held_area *area)
{
    return or_errno(TEMP_FAILURE_RETRY(flock(area->root, LOCK_EX)));
}

void held_area_unlock(const struct held_area *area)
{
    (void)flock(area->root, LOCK_UN);
}

void held_area_announce(const struct held_area *area)
{
    (void)futimens(area->root, NULL);
}

/* Returns 1, or 0 if there is none. */
static int describe(const struct jail *jail, const char *path, struct stat *st)
{
    AUTO_CLOSE int fd = jail_open(jail, path, O_PATH);
    if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
        return 0;
    int r = fd < 0 ? fd : or_errno(fstat(fd, st));
    return r < 0 ? r : 1;
}

int held_find(const struct held_area *area, const char *path)
{
    struct stat record;
    int r = describe(&area->records, path, &record);
    if (r <= 0)
        return r < 0 ? r : HELD_NOTHING;
    if (S_ISDIR(record.st_mode))
        return record.st_mode & S_ISVTX ? HELD_REMOVED_DIR : HELD_BELOW;
    if (!S_ISREG(record.st_mode))
        return -EBADMSG;

    r = describe(&area->files, path, &(struct stat){0});
    if (r != 0)
        return r < 0 ? r : HELD_PRESENT;
    return record.st_size > 0 ? HELD_REMOVED : HELD_NOTHING;
}

int held_has_directory(const struct held_area *area, const char *path)
{
    struct stat record;
    int r = describe(&area->records, path, &record);
    return r <= 0 ? r : S_ISDIR(record.st_mode);
}

int held_read_record(const struct held_area *area, const char *path, struct held_record *out)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    int r = jail_read_file(&area->records, path, RECORD_SIZE, &text, &size);
    if (r < 0)
        return r == -EFBIG ? -EBADMSG : r;

    struct held_record record = {0};
    char again[RECORD_SIZE + 1] = "";
    if (size == RECORD_SIZE) {
        char *rest = text;
        record.host = strtoull(rest, &rest, 16);
        record.start = strtoull(rest, &rest, 16);
        record.is_hidden = strcmp(rest, " 1\n") == 0;
        (void)snprintf(again, sizeof again, RECORD_FORMAT, record.host, record.start,
                       record.is_hidden);
    }
    if (strlen(text) != size || strcmp(again, text) != 0)
        return -EBADMSG;
    *out = record;
    return 0;
}

static int list_names(const struct jail *jail, const char *path, struct strlist *names)
{
    AUTO_CLOSE int dir = jail_open(jail, path, DIRECTORY);
    return dir == -ENOENT || dir == -ENOTDIR ? 0 : dir < 0 ? dir : jail_list_names(dir, names);
}

struct visit {
    const struct held_area *area;
    held_visitor *visit;
    void *context;
    struct strlist pending;
};

static int visit_record(struct visit *visit, const char *path)
{
    int kind = held_find(visit->area, path);
    if (kind < 0 && kind != -EBADMSG)
        return kind;
    if ((kind == HELD_BELOW || kind == HELD_REMOVED_DIR) && strlist_add(&visit->pending, path) < 0)
        return -ENOMEM;
    return visit->visit(visit->context, path, kind < 0 ? HELD_DAMAGED : (enum held_kind)kind);
}

static int visit_if_unrecorded(struct visit *visit, const char *path)
{
    int r = describe(&visit->area->records, path, &(struct stat){0});
    return r != 0 ? (r < 0 ? r : 0) : visit->visit(visit->context, path, HELD_DAMAGED);
}

static int visit_names(struct visit *visit, const struct jail *tree, const char *dir,
                       int (*handle)(struct visit *, const char *))
{
    AUTO(strlist_free) struct strlist names = {0};
    int r = list_names(tree, dir, &names);
    for (size_t i = 0; r == 0 && i < names.count; i++) {
        AUTO_FREE char *path = held_join(dir, names.items[i]);
        r = path ? handle(visit, path) : -ENOMEM;
    }
    return r;
}

int held_each(const struct held_area *area, const char *path, held_visitor *visitor, void *context)
{
    struct visit visit = {area, visitor, context, {0}};
    int r = strlist_add(&visit.pending, path);
    for (size_t i = 0; r == 0 && i < visit.pending.count; i++) {
        r = visit_names(&visit, &area->records, visit.pending.items[i], visit_record);
        if (r == 0)
            r = visit_names(&visit, &area->files, visit.pending.items[i], visit_if_unrecorded);
    }
    strlist_free(&visit.pending);
    return r;
}

/* A directory in each of the two trees. */
struct parents {
    int records;
    int files;
};

static void parents_close(struct parents *parents)
{
    close_fd(&parents->records);
    close_fd(&parents->files);
}

static int enter_or_make(int *dir, const char *name, bool *made)
{
    int next = jail_open_in(*dir, name, DIRECTORY);
    if (next == -ENOENT) {
        next = make_directory(*dir, name);
        *made = true;
    }
    close_fd(dir);
    *dir = next;
    return next < 0 ? next : 0;
}

/* Opens the directories of the first LENGTH bytes of PATH, and makes those that are missing. */
static int make_parents(const struct held_area *area, const char *path, size_t length,
                        struct parents *out)
{
    AUTO_FREE char *copy = strndup(path, length);
    out->records = jail_open(&area->records, "", DIRECTORY);
    out->files = jail_open(&area->files, "", DIRECTORY);
    int r = !copy ? -ENOMEM : out->records < 0 ? out->records : out->files < 0 ? out->files : 0;

    bool made = false;
    for (char *rest = length > 0 ? copy : NULL, *name; r == 0 && (name = strsep(&rest, "/"));) {
        /* A record that says nothing may be left from a file of that name. */
        struct jail_stat found;
        if (jail_stat_in(out->records, name, &found) == 0 && S_ISREG(found.st.st_mode) &&
            found.st.st_size == 0 && jail_stat_in(out->files, name, &found) == -ENOENT)
            (void)jail_unlink(out->records, name, 0);
        r = enter_or_make(&out->records, name, &made);
        if (r == 0)
            r = enter_or_make(&out->files, name, &made);
    }
    if (made)
        next_generation(area);
    return r;
}

static int make_parents_of(const struct held_area *area, const char *path, const char **name,
                           struct parents *out)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    return make_parents(area, path, slash ? (size_t)(slash - path) : 0, out);
}

static int write_record(const struct held_area *area, int dir, const char *name, const char *text)
{
    (void)jail_unlink(area->root, INCOMING_RECORD, 0);
    AUTO_CLOSE int fd = jail_create(area->root, INCOMING_RECORD, O_WRONLY, 0);
    int r = fd < 0 ? fd : jail_chmod(fd, S_IRUSR | S_IWUSR);
    if (r == 0)
        r = write_at(fd, text, strlen(text), 0);
    return r < 0 ? r : jail_rename(area->root, INCOMING_RECORD, dir, name, 0);
}

/* Moving a directory changes its "..", which takes the right to write to it. */
static int move_entry(int dir, const char *name, int new_dir, const char *new_name)
{
    AUTO_CLOSE int fd = jail_open_in(dir, name, O_PATH);
    struct jail_stat found;
    int r = fd < 0 ? fd : jail_stat(fd, &found);
    if (r < 0)
        return r;
    struct widened_mode widened =
        mode_widen(fd, found.st.st_mode, S_ISDIR(found.st.st_mode) ? S_IWUSR : 0);
    r = jail_rename(dir, name, new_dir, new_name, 0);
    mode_restore(&widened);
    return r;
}

int held_put(const struct held_area *area, const char *path, const struct held_record *record,
             bool has_file)
{
    int r = held_has_directory(area, path);
    if (r > 0)
        r = held_drop(area, path);
    const char *name = NULL;
    AUTO(parents_close) struct parents parents = {-1, -1};
    if (r == 0)
        r = make_parents_of(area, path, &name, &parents);

    /* Without its file, the whole record would say that a removal is held. */
    struct jail_stat found;
    if (r == 0 && (jail_stat_in(parents.records, name, &found) < 0 || found.st.st_size > 0))
        r = write_record(area, parents.records, name, "");
    if (r == 0 && has_file)
        r = move_entry(area->root, HELD_INCOMING, parents.files, name);
    if (r < 0 || (record->host == 0 && record->start == 0))
        return r;

    char text[RECORD_SIZE + 1];
    (void)snprintf(text, sizeof text, RECORD_FORMAT, record->host, record->start,
                   record->is_hidden);
    r = write_record(area, parents.records, name, text);
    if (r < 0 && has_file)
        (void)jail_remove_tree(parents.files, name);
    return r;
}

int held_set_removed(const struct held_area *area, const char *path, bool is_removed)
{
    AUTO(parents_close) struct parents parents = {-1, -1};
    int r = make_parents(area, path, strlen(path), &parents);
    return r < 0 ? r : jail_chmod(parents.records, S_IRWXU | (is_removed ? S_ISVTX : 0));
}

int held_move(const struct held_area *area, const char *path, const struct held_area *other,
              const char *new_path)
{
    const char *name = NULL;
    const char *new_name = NULL;
    AUTO(parents_close) struct parents from = {-1, -1};
    AUTO(parents_close) struct parents to = {-1, -1};
    int r = make_parents_of(area, path, &name, &from);
    if (r == 0)
        r = make_parents_of(other, new_path, &new_name, &to);
    if (r < 0)
        return r;

    r = move_entry(from.files, name, to.files, new_name);
    if (r < 0 && r != -ENOENT)
        return r;
    bool has_moved = r == 0;
    r = jail_rename(from.records, name, to.records, new_name, 0);
    if (r < 0 && has_moved)
        (void)move_entry(to.files, new_name, from.files, name);
    next_generation(other);
    return r;
}

static int remove_from(const struct jail *tree, const char *path)
{
    const char *name = NULL;
    AUTO_CLOSE int dir = held_open_parent(tree, path, &name);
    return dir == -ENOENT || dir == -ENOTDIR ? 0 : dir < 0 ? dir : jail_remove_tree(dir, name);
}

int held_drop(const struct held_area *area, const char *path)
{
    const char *name = NULL;
    AUTO_CLOSE int dir = held_open_parent(&area->records, path, &name);
    struct jail_stat found;
    int r = 0;
    if (dir >= 0 && jail_stat_in(dir, name, &found) == 0 && S_ISREG(found.st.st_mode)) {
        AUTO_CLOSE int record = jail_open_in(dir, name, O_WRONLY);
        r = record < 0 ? 0 : or_errno(ftruncate(record, 0));
    }
    if (r == 0)
        r = remove_from(&area->files, path);
    return r < 0 ? r : remove_from(&area->records, path);
}

static int remove_if_empty(const struct jail *tree, const char *path)
{
    const char *name = NULL;
    AUTO_CLOSE int dir = held_open_parent(tree, path, &name);
    return dir < 0 ? dir : jail_unlink(dir, name, AT_REMOVEDIR);
}

void held_drop_if_empty(const struct held_area *area, const char *path)
{
    AUTO(strlist_free) struct strlist names = {0};
    if (list_names(&area->records, path, &names) < 0 || names.count > 0)
        return;
    int r = remove_if_empty(&area->files, path);
    if (r == 0 || r == -ENOENT)
        (void)remove_if_empty(&area->records, path);
}
