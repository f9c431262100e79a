#include "wsfs/restore.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/hashtable.h"

#define PRIVATE (S_IRUSR | S_IWUSR)

struct widened_directory {
    struct widened_directory *next;
    mode_t mode;
    char path[];
};

int restorer_begin(struct restorer *self)
{
    if (self->writer || self->failure.code != 0)
        return -self->failure.code;
    struct run_files files;
    self->description.limit = JOURNAL_NO_LIMIT;
    int r = recording_start(&self->recording, self->journal, &self->description, &files,
                            &self->failure);
    if (r < 0)
        return r;
    const struct writer_config config = {
        .workspace = &self->journal->workspace,
        .is_strict = true,
        .call = recording_answer,
        .context = &self->recording,
    };
    r = journal_writer_create(&config, files, &self->writer);
    if (r == 0)
        return 0;
    (void)recording_end(&self->recording);
    run_close(&self->recording.run);
    return error_errno(&self->failure, r, "cannot write the journal");
}

/* A path, and its directory. */
struct opened_path {
    struct journal_name name;
    const char *last;
};

static void opened_path_close(struct opened_path *place)
{
    close_fd(&place->name.dir);
}

#define AUTO_PLACE(variable) AUTO(opened_path_close) struct opened_path variable = {.name.dir = -1}

static int begin(struct restorer *self, struct journal_change *change)
{
    int r = restorer_begin(self);
    return r < 0 ? r : journal_begin(self->writer, change);
}

static int end(struct restorer *self, struct journal_change *change, int result)
{
    journal_end(self->writer, change, result >= 0);
    return result;
}

static struct journal_change modification(int fd, int dir, const char *path, uint64_t from)
{
    return (struct journal_change){.kind = JOURNAL_MODIFY,
                                   .from = {dir, path[0] != '\0' ? path : NULL},
                                   .fd = fd,
                                   .overwrites_from = from};
}

int restorer_note_widened(struct restorer *self, const char *path, mode_t mode)
{
    struct widened_directory *widened = malloc(sizeof *widened + strlen(path) + 1);
    if (!widened)
        return -ENOMEM;
    *widened = (struct widened_directory){self->widened, mode};
    memcpy(widened->path, path, strlen(path) + 1);
    self->widened = widened;
    return 0;
}

/* Gives the directory FD, which is PATH in DIR, the owner's permissions unless it has NEEDED. */
static int widen(struct restorer *self, int fd, int dir, const char *path, mode_t needed)
{
    struct jail_stat stat;
    int r = jail_stat(fd, &stat);
    if (r < 0 || (stat.st.st_mode & needed) == needed)
        return r;
    struct journal_change change = modification(fd, dir, path, JOURNAL_KEEPS_CONTENT);
    r = begin(self, &change);
    if (r == 0)
        r = end(self, &change, jail_chmod(fd, (stat.st.st_mode & ALLPERMS) | S_IRWXU));
    if (r < 0)
        return r == -EPERM ? 0 : r;
    return restorer_note_widened(self, path, stat.st.st_mode);
}

/* Walks to the directory PATH, and gives each on the way the permission that it lacks. */
static int walk_widening(struct restorer *self, char *path, mode_t needed)
{
    const struct jail *workspace = &self->journal->workspace;
    AUTO_CLOSE int dir = or_errno(fcntl(workspace->root, F_DUPFD_CLOEXEC, 0));
    int r = dir < 0 ? dir : widen(self, dir, -1, "", path[0] == '\0' ? needed : S_IXUSR);
    for (char *name = path; r == 0 && *name != '\0';) {
        char *slash = strchrnul(name, '/');
        char kept = *slash;
        *slash = '\0';
        int next = jail_open_child(workspace, dir, name, O_PATH | O_DIRECTORY);
        r = next < 0 ? next : widen(self, next, dir, path, kept == '\0' ? needed : S_IXUSR);
        close_fd(&dir);
        dir = next;
        *slash = kept;
        name = slash + (kept != '\0');
    }
    return r < 0 ? r : take_fd(&dir);
}

static int open_place(struct restorer *self, const char *path, mode_t needed,
                      struct opened_path *out)
{
    out->name.path = path;
    out->last = basename(path);
    AUTO_FREE char *parent = strndup(path, out->last > path ? (size_t)(out->last - path) - 1 : 0);
    if (!parent)
        return -ENOMEM;
    AUTO_CLOSE int dir = jail_open(&self->journal->workspace, parent, O_PATH | O_DIRECTORY);
    struct jail_stat stat;
    if (dir == -EACCES || (dir >= 0 && geteuid() != 0 && jail_stat(dir, &stat) == 0 &&
                           (stat.st.st_mode & needed) != needed)) {
        close_fd(&dir);
        dir = walk_widening(self, parent, needed);
    }
    if (dir < 0)
        return dir;
    out->name.dir = take_fd(&dir);
    return 0;
}

/* Opens the file at PATH, and its directory as PLACE. */
static int open_file(struct restorer *self, const char *path, struct opened_path *place)
{
    const struct jail *workspace = &self->journal->workspace;
    if (path[0] == '\0')
        return or_errno(fcntl(workspace->root, F_DUPFD_CLOEXEC, 0));
    int r = open_place(self, path, S_IXUSR, place);
    return r < 0 ? r : jail_open_child(workspace, place->name.dir, place->last, O_PATH);
}

int restore_open(struct restorer *self, const char *path)
{
    int fd = jail_open(&self->journal->workspace, path, O_PATH);
    AUTO_PLACE(place);
    return fd != -EACCES ? fd : open_file(self, path, &place);
}

static int remove_at(struct restorer *self, const struct opened_path *place)
{
    struct jail_stat stat;
    struct journal_change change = {.kind = JOURNAL_REMOVE, .from = place->name};
    int r = jail_stat_child(&self->journal->workspace, place->name.dir, place->last, &stat);
    if (r == 0)
        r = begin(self, &change);
    if (r < 0)
        return r;
    int flags = S_ISDIR(stat.st.st_mode) ? AT_REMOVEDIR : 0;
    return end(self, &change, jail_unlink(place->name.dir, place->last, flags));
}

static int rename_at(struct restorer *self, const struct opened_path *from,
                     const struct opened_path *to, bool replace)
{
    struct journal_change change = {.kind = JOURNAL_RENAME, .from = from->name, .to = to->name};
    int r = begin(self, &change);
    if (r < 0)
        return r;
    r = jail_rename(from->name.dir, from->last, to->name.dir, to->last,
                    replace ? 0 : RENAME_NOREPLACE);
    /* NFS has no such flag. Whatever was there has been saved. */
    if (r == -EINVAL && !replace)
        r = jail_rename(from->name.dir, from->last, to->name.dir, to->last, 0);
    return end(self, &change, r);
}

static int link_at(struct restorer *self, int fd, struct journal_name from,
                   const struct opened_path *to)
{
    struct journal_change change = {.kind = JOURNAL_LINK, .from = from, .to = to->name, .fd = fd};
    int r = begin(self, &change);
    return r < 0 ? r : end(self, &change, jail_link(fd, to->name.dir, to->last));
}

/* A free name beside PLACE. It is always the same, so that what a kill leaves is found again. */
static int make_temporary(struct restorer *self, const struct opened_path *place, char **path,
                          struct opened_path *out)
{
    int length = (int)(place->last - place->name.path);
    if (asprintf(path, "%.*s.wsfs-new-%016" PRIx64, length, place->name.path,
                 hash_bytes(self->name_seed, place->last, strlen(place->last))) < 0) {
        *path = NULL;
        return -ENOMEM;
    }
    *out = (struct opened_path){{place->name.dir, *path}, *path + length};
    int r = remove_at(self, out);
    return r == -ENOENT ? 0 : r;
}

static int commit(struct restorer *self, const struct opened_path *temporary,
                  const struct opened_path *place, bool replace, int result)
{
    int r = result < 0 ? result : rename_at(self, temporary, place, replace);
    if (r < 0)
        (void)remove_at(self, temporary);
    return r;
}

static int make_at(struct restorer *self, const struct opened_path *place,
                   const struct file_image *image)
{
    int dir = place->name.dir;
    struct journal_change change = {
        .kind = JOURNAL_CREATE, .to = place->name, .fd = -1, .mode = image->mode};
    int r = begin(self, &change);
    if (r < 0)
        return r;
    if (S_ISREG(image->mode))
        r = change.fd = jail_create(dir, place->last, O_WRONLY, PRIVATE);
    else if (S_ISDIR(image->mode))
        r = jail_mkdir(dir, place->last, S_IRWXU);
    else if (S_ISLNK(image->mode))
        r = image->content.data ? jail_symlink(dir, place->last, image->content.data) : -ENODATA;
    else
        r = jail_mknod(dir, place->last, (image->mode & S_IFMT) | PRIVATE, image->device);
    r = end(self, &change, r);
    if (r < 0 || S_ISREG(image->mode))
        return r;
    return jail_open_child(&self->journal->workspace, dir, place->last, O_PATH);
}

static int write_named(struct restorer *self, const struct opened_path *place,
                       const struct file_image *image, uint64_t *version)
{
    AUTO_CLOSE int fd = make_at(self, place, image);
    struct journal_change change = modification(fd, place->name.dir, place->name.path, 0);
    int r = fd < 0 ? fd : begin(self, &change);
    return r < 0 ? r : end(self, &change, file_image_fill(fd, image, version));
}

int restore_file(struct restorer *self, const char *path, const struct file_image *image,
                 bool replace, uint64_t *version)
{
    AUTO_PLACE(place);
    int r = open_place(self, path, S_IWUSR | S_IXUSR, &place);
    if (r < 0)
        return r;

    /* A file with no name leaves nothing behind, and needs no rename. */
    if (!replace && S_ISREG(image->mode)) {
        AUTO_CLOSE int fd = jail_tmpfile(place.name.dir, O_WRONLY, PRIVATE);
        r = fd < 0 ? fd : file_image_fill(fd, image, version);
        if (r == 0)
            r = link_at(self, fd, (struct journal_name){-1, NULL}, &place);
        if (r != -EOPNOTSUPP && r != -EPERM)
            return r;
    }

    AUTO_FREE char *name = NULL;
    struct opened_path temporary;
    r = make_temporary(self, &place, &name, &temporary);
    if (r < 0)
        return r;
    return commit(self, &temporary, &place, replace, write_named(self, &temporary, image, version));
}

int restore_directory(struct restorer *self, const char *path)
{
    AUTO_PLACE(place);
    int r = open_place(self, path, S_IWUSR | S_IXUSR, &place);
    AUTO_CLOSE int fd = r < 0 ? r : make_at(self, &place, &(struct file_image){.mode = S_IFDIR});
    return fd < 0 ? fd : 0;
}

int restore_remove(struct restorer *self, const char *path)
{
    AUTO_PLACE(place);
    int r = open_place(self, path, S_IWUSR | S_IXUSR, &place);
    return r < 0 ? r : remove_at(self, &place);
}

int restore_move(struct restorer *self, const char *from, const char *to, bool replace)
{
    AUTO_PLACE(source);
    AUTO_PLACE(place);
    int r = open_place(self, from, S_IWUSR | S_IXUSR, &source);
    if (r == 0)
        r = open_place(self, to, S_IWUSR | S_IXUSR, &place);
    return r < 0 ? r : rename_at(self, &source, &place, replace);
}

int restore_link(struct restorer *self, const char *from, const char *to, bool replace)
{
    AUTO_PLACE(source);
    AUTO_PLACE(place);
    AUTO_CLOSE int fd = open_file(self, from, &source);
    int r = fd < 0 ? fd : open_place(self, to, S_IWUSR | S_IXUSR, &place);
    if (r < 0 || !replace)
        return r < 0 ? r : link_at(self, fd, source.name, &place);

    AUTO_FREE char *name = NULL;
    struct opened_path temporary;
    r = make_temporary(self, &place, &name, &temporary);
    if (r == 0)
        r = commit(self, &temporary, &place, true, link_at(self, fd, source.name, &temporary));
    /* A rename does nothing where both names are one file's. */
    if (r == 0)
        (void)remove_at(self, &temporary);
    return r;
}

int restore_attributes(struct restorer *self, const char *path, const struct file_image *image)
{
    AUTO_PLACE(place);
    AUTO_CLOSE int fd = open_file(self, path, &place);
    struct journal_change change = modification(fd, place.name.dir, path, JOURNAL_KEEPS_CONTENT);
    int r = fd < 0 ? fd : begin(self, &change);
    if (r == 0)
        r = end(self, &change, file_image_apply_attributes(fd, image));

    for (struct widened_directory **link = &self->widened;
         r == 0 && S_ISDIR(image->mode) && *link;) {
        struct widened_directory *widened = *link;
        if (strcmp(widened->path, path) == 0) {
            *link = widened->next;
            free(widened);
        } else {
            link = &widened->next;
        }
    }
    return r;
}

static int open_to_write(int fd)
{
    struct jail_stat stat;
    int r = jail_stat(fd, &stat);
    if (r < 0 || !S_ISREG(stat.st.st_mode))
        return r < 0 ? r : -ESTALE;
    WIDENED_MODE(fd, stat.st.st_mode, S_IWUSR);
    return jail_reopen(fd, O_WRONLY);
}

static int rewrite(int fd, uint64_t size, const struct content *content)
{
    AUTO_CLOSE int writable = open_to_write(fd);
    int r = writable < 0 ? writable : or_errno(ftruncate(writable, (off_t)size));
    return r < 0 || !content ? r : content_copy(content, writable);
}

static int change_content(struct restorer *self, const char *path, uint64_t size,
                          const struct content *content)
{
    AUTO_PLACE(place);
    AUTO_CLOSE int fd = open_file(self, path, &place);
    struct journal_change change = modification(fd, place.name.dir, path, size);
    int r = fd < 0 ? fd : begin(self, &change);
    return r < 0 ? r : end(self, &change, rewrite(fd, size, content));
}

int restore_content(struct restorer *self, const char *path, const struct content *content)
{
    return change_content(self, path, 0, content);
}

int restore_range(struct restorer *self, const char *path, uint64_t offset, const void *data,
                  size_t size)
{
    AUTO_PLACE(place);
    AUTO_CLOSE int fd = open_file(self, path, &place);
    struct journal_change change = modification(fd, place.name.dir, path, offset);
    change.overwrites_count = size;
    int r = fd < 0 ? fd : begin(self, &change);
    if (r < 0)
        return r;
    AUTO_CLOSE int writable = open_to_write(fd);
    return end(self, &change, writable < 0 ? writable : write_at(writable, data, size, offset));
}

int restore_length(struct restorer *self, const char *path, uint64_t size)
{
    return change_content(self, path, size, NULL);
}

/* Reaching one may widen the modes of others, which lie higher. */
static void restore_modes(struct restorer *self)
{
    while (self->widened) {
        AUTO_FREE struct widened_directory *widened = self->widened;
        self->widened = widened->next;
        AUTO_PLACE(place);
        AUTO_CLOSE int fd = open_file(self, widened->path, &place);
        struct journal_change change =
            modification(fd, place.name.dir, widened->path, JOURNAL_KEEPS_CONTENT);
        struct jail_stat stat;
        if (fd >= 0 && jail_stat(fd, &stat) == 0 && stat.st.st_mode == (widened->mode | S_IRWXU) &&
            begin(self, &change) == 0)
            (void)end(self, &change, jail_chmod(fd, widened->mode & ALLPERMS));
    }
}

unsigned restorer_end(struct restorer *self)
{
    restore_modes(self);
    if (!self->writer)
        return 0;
    journal_writer_destroy(take_pointer(&self->writer));
    (void)recording_end(&self->recording);
    unsigned id = self->recording.run.id;
    run_close(&self->recording.run);
    return id;
}
