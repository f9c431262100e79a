/* The host's git reads the blobs, given the object directory and an empty repository around it. So
 * it finds no configuration that could make it run anything. */
#include "held_blobs.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "child.h"
#include "text.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/held_files.h"
#include "wsfs/held_fingerprint.h"
#include "wsfs/jail_tree.h"
#include "wsfs/program.h"

#define REPOSITORY "empty-repository"
#define MAX_BLOBS 10000
#define MAX_BYTES ((size_t)64 << 20)
#define TIMEOUT 20

/* Blobs of one object directory, in the order of their paths. */
struct blob_batch {
    struct workspace *workspace;
    const struct held_store *held;
    const struct hidden_blob **blobs;
    size_t count;
};

static int make_repository(int parent, bool is_sha256)
{
    static const char head[] = "ref: refs/heads/none\n";
    const char *config =
        is_sha256 ? "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
                  : "";
    int r = jail_remove_tree(parent, REPOSITORY);
    if (r == 0)
        r = jail_mkdir(parent, REPOSITORY, S_IRWXU);
    AUTO_CLOSE int dir = r < 0 ? r : jail_open_in(parent, REPOSITORY, O_PATH | O_DIRECTORY);
    r = dir < 0 ? dir : jail_mkdir(dir, "refs", S_IRWXU);
    if (r == 0)
        r = jail_replace_file(dir, "HEAD", head, strlen(head));
    return r < 0 ? r : jail_replace_file(dir, "config", config, strlen(config));
}

static int write_ids(const struct blob_batch *batch)
{
    AUTO_CLOSE int fd = or_errno(memfd_create("ids", MFD_CLOEXEC));
    int r = fd;
    for (size_t i = 0; r >= 0 && i < batch->count; i++)
        r = or_errno(dprintf(fd, "%s\n", batch->blobs[i]->id));
    return r < 0 ? r : lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : take_fd(&fd);
}

static int read_blobs(const struct blob_batch *batch, struct tool_output *out, struct error *error)
{
    AUTO_FREE char *git = program_find("git");
    if (!git)
        return error_set(error, ENOENT, "git is not installed");
    const char *path = batch->blobs[0]->objects;
    const struct workspace *holder =
        path[0] == '/' ? batch->workspace->shared_git : batch->workspace;
    AUTO_CLOSE int objects =
        jail_open(&holder->jail, path[0] == '/' ? "objects" : path, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int ids = objects < 0 ? objects : write_ids(batch);
    int r = ids < 0 ? ids : make_repository(batch->held->dir, strlen(batch->blobs[0]->id) > 40);
    AUTO(strlist_free) struct strlist environment = {0};
    if (r == 0)
        r = strlist_addf(&environment, "GIT_DIR=%s/" HELD_PART "/" REPOSITORY,
                         batch->held->store->path) |
            ADD_WORDS(&environment, "LC_ALL=C", "GIT_OBJECT_DIRECTORY=.", "GIT_CONFIG_NOSYSTEM=1",
                      "GIT_ATTR_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1",
                      "GIT_ALLOC_LIMIT=256m");
    if (r < 0)
        return error_errno(error, r, "cannot run git");

    const struct tool tool = {
        .program = git,
        .environment = environment.items,
        .directory = objects,
        .input = ids,
        .limit = MAX_BYTES,
        .timeout = TIMEOUT,
    };
    return tool_check(&tool, WORDS("cat-file", "--batch"), out, error);
}

/* Takes the next answer, "ID blob SIZE" and the content, from *AT. Ends the content with a NUL. */
static int take_blob(char **at, const char *end, struct content *out)
{
    char *newline = memchr(*at, '\n', (size_t)(end - *at));
    if (!newline)
        return -EBADMSG;
    *newline = '\0';
    const char *type = strchr(*at, ' ');
    *at = newline + 1;
    if (!type || !strchr(type + 1, ' '))
        return -ENOENT;
    size_t size = strtoul(strrchr(type, ' '), NULL, 10);
    if (size >= (size_t)(end - *at))
        return -EBADMSG;
    *out = (struct content){*at, -1, size};
    *at += size;
    *(*at)++ = '\0';
    return strncmp(type, " blob ", strlen(" blob ")) == 0 ? 0 : -ENOENT;
}

/* Writes the file below HELD_INCOMING, or as that. Its owner is the workspace's. */
static int stage(const struct blob_batch *batch, const struct hidden_blob *blob,
                 struct content content)
{
    struct stat owner;
    AUTO_FREE char *path = text_format(HELD_INCOMING "%s", blob->path + blob->hidden_length);
    AUTO_CLOSE int dir = jail_reopen(batch->held->current.root, O_PATH | O_DIRECTORY);
    int r = !path ? -ENOMEM : dir < 0 ? dir : or_errno(fstat(batch->workspace->jail.root, &owner));
    if (r < 0)
        return r;
    struct file_image image = {
        .uid = owner.st_uid,
        .gid = owner.st_gid,
        .times = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_OMIT}},
        .content = content,
    };
    for (char *rest = path, *name; dir >= 0 && (name = strsep(&rest, "/"));) {
        image.mode = rest                  ? S_IFDIR | 0755
                     : S_ISLNK(blob->mode) ? S_IFLNK
                                           : S_IFREG | (blob->mode & S_IXUSR ? 0755 : 0644);
        int next = held_write_file(dir, name, &image);
        /* In a conflict, the index has a path more than once. */
        if (next == -EEXIST)
            next = jail_open_in(dir, name, O_PATH);
        close_fd(&dir);
        dir = next;
    }
    return dir < 0 ? dir : 0;
}

static int put_staged(const struct blob_batch *batch, const struct hidden_blob *blob)
{
    const struct held_area *area = &batch->held->current;
    AUTO_FREE char *path = strndup(blob->path, blob->hidden_length);
    struct held_record record = {.is_hidden = true};
    int r = path ? held_fingerprint(&batch->workspace->jail, path, FINGERPRINT_NAMES, &record.host)
                 : -ENOMEM;
    if (r == 0)
        r = held_fingerprint(&(struct jail){.root = area->root}, HELD_INCOMING, FINGERPRINT_CONTENT,
                             &record.start);
    if (r == 0 && digest_is_set(&record.start))
        r = held_put(area, path, &record, true);
    /* A directory above it is held as a whole. */
    return r == -ENOTDIR ? jail_remove_tree(area->root, HELD_INCOMING) : r;
}

static bool is_held_together(const struct hidden_blob *one, const struct hidden_blob *other)
{
    return one->hidden_length == other->hidden_length &&
           memcmp(one->path, other->path, one->hidden_length) == 0;
}

static int serve_batch(const struct blob_batch *batch, struct error *error)
{
    AUTO(tool_output_free) struct tool_output out = {0};
    int r = read_blobs(batch, &out, error);
    if (r < 0)
        return r;

    int failure = 0;
    char *at = out.data;
    r = jail_remove_tree(batch->held->current.root, HELD_INCOMING);
    for (size_t i = 0; r == 0 && i < batch->count; i++) {
        const struct hidden_blob *blob = batch->blobs[i];
        struct content content = CONTENT_NONE;
        int staged = take_blob(&at, out.data + out.size, &content);
        if (staged == 0)
            staged = stage(batch, blob, content);
        if (staged < 0 && failure == 0)
            failure = error_errno(error, staged, "the blob of \"%s\"", ESCAPED(blob->path));
        if (i + 1 == batch->count || !is_held_together(blob, batch->blobs[i + 1]))
            r = put_staged(batch, blob);
    }
    return r < 0 ? error_errno(error, r, "cannot write to the store") : failure;
}

static int compare_blobs(const void *left, const void *right)
{
    const struct hidden_blob *one = *(const struct hidden_blob *const *)left;
    const struct hidden_blob *other = *(const struct hidden_blob *const *)right;
    int order = strcmp(one->objects, other->objects);
    return order != 0 ? order : strcmp(one->path, other->path);
}

static int warn(struct workspace *workspace, const char *cause)
{
    return strlist_addf(&workspace->warnings,
                        "a hidden file that git tracks cannot be served as git has it, so git "
                        "inside takes it for deleted: %s",
                        cause);
}

static int serve_all(struct workspace *workspace, const struct held_store *held,
                     const struct hidden_blob **blobs)
{
    size_t count = 0;
    for (const struct hidden_blob *blob = workspace->hidden_blobs; blob; blob = blob->next) {
        AUTO_FREE char *path = strndup(blob->path, blob->hidden_length);
        if (!path)
            return -ENOMEM;
        if (held_find(&held->current, path) != HELD_NOTHING)
            continue;
        if (count == MAX_BLOBS)
            return warn(workspace, "there are more than 10000");
        blobs[count++] = blob;
    }
    qsort(blobs, count, sizeof(struct hidden_blob *), compare_blobs);

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(blobs[end]->objects, blobs[first]->objects) == 0)
            end++;
        struct error cause;
        int r =
            serve_batch(&(struct blob_batch){workspace, held, blobs + first, end - first}, &cause);
        if (r < 0 && warn(workspace, cause.text) < 0)
            return -ENOMEM;
        /* Or many repositories that each make git wait would add up. */
        if (r == -ETIMEDOUT)
            break;
    }
    if (count > 0)
        held_area_announce(&held->current);
    return 0;
}

int held_blobs_serve(struct workspace *workspace, const struct held_store *held,
                     struct error *error)
{
    if (!workspace->hidden_blobs)
        return 0;
    AUTO_FREE const struct hidden_blob **blobs = calloc(MAX_BLOBS, sizeof(struct hidden_blob *));
    int r = blobs ? held_area_lock(&held->current) : -ENOMEM;
    if (r == 0)
        r = serve_all(workspace, held, blobs);
    held_area_unlock(&held->current);
    return r < 0 ? error_errno(error, r, "cannot serve the hidden files that git tracks") : 0;
}
