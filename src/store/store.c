#include "wsfs/store.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/hashtable.h"
#include "wsfs/jail_tree.h"
#include "wsfs/state_roots.h"

#define VERSION_PREFIX "wsfs store "
#define LABEL_LENGTH 32
#define WAY_OUT "\nSet XDG_STATE_HOME to a directory that you can write."

struct store_name {
    char text[LABEL_LENGTH + sizeof "-0123456789abcdef"];
};

/* An inode's number and birth time can both recur within a clock tick. Its handle does not. */
static int name_store(int workspace, const char *path, struct store_name *out)
{
    struct jail_stat found;
    int r = jail_stat(workspace, &found);
    if (r < 0)
        return r;
    uint64_t hash = hash_bytes(hash_number(found.st.st_ino) ^ found.birth, path, strlen(path));

    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } id = {.handle.handle_bytes = MAX_HANDLE_SZ};
    if (name_to_handle_at(workspace, "", &id.handle, &(int){0}, AT_EMPTY_PATH) == 0)
        hash = hash_bytes(hash, id.handle.f_handle, id.handle.handle_bytes);

    (void)snprintf(out->text, sizeof out->text, "%.*s-%016" PRIx64, LABEL_LENGTH, basename(path),
                   hash);
    for (char *letter = out->text; *letter != '\0'; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '-')
            *letter = '_';
    return 0;
}

static int check_version(const struct store *store, struct error *error)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    int r = jail_read_file(&store->jail, "version", 64, &text, &size);
    if (r < 0 && r != -ENOENT && r != -EFBIG)
        return error_errno(error, r, "cannot read the store \"%s\"", ESCAPED(store->path));

    long version = 0;
    if (r == 0 && strncmp(text, VERSION_PREFIX, strlen(VERSION_PREFIX)) == 0)
        version = strtol(text + strlen(VERSION_PREFIX), NULL, 10);
    if (version > STORE_VERSION)
        return error_set(error, EPROTONOSUPPORT,
                         "the store \"%s\" has version %ld, and this wsfs reads version %d\n"
                         "Use the newer wsfs that wrote it.",
                         ESCAPED(store->path), version, STORE_VERSION);
    if (version < 1)
        return error_set(error, EBADMSG,
                         "the store \"%s\" is damaged: it does not say its version\n"
                         "Move it away to start a new one.",
                         ESCAPED(store->path));
    return 0;
}

static int open_named(struct store *out, int root, const char *root_path, const char *name,
                      struct error *error)
{
    AUTO(store_close) struct store store = STORE_NONE;
    if (asprintf(&store.path, "%s/%s", root_path, name) < 0) {
        store.path = NULL;
        return error_errno(error, ENOMEM, "cannot open the store");
    }

    struct jail_stat found;
    int r = store.jail.root = jail_open_in(root, name, O_PATH | O_DIRECTORY);
    if (r >= 0)
        r = store.lock = jail_reopen(store.jail.root, O_RDONLY | O_DIRECTORY);
    if (r >= 0)
        r = or_errno(TEMP_FAILURE_RETRY(flock(store.lock, LOCK_SH)));
    if (r >= 0)
        r = jail_stat(store.lock, &found);
    if (r >= 0 && found.st.st_nlink == 0)
        r = -ENOENT;
    if (r < 0)
        return error_errno(error, r, "cannot open the store \"%s\"", ESCAPED(store.path));
    if (found.st.st_uid != geteuid())
        return error_set(error, EPERM, "the store \"%s\" belongs to another user" WAY_OUT,
                         ESCAPED(store.path));

    r = check_version(&store, error);
    if (r < 0)
        return r;
    size_t size = 0;
    r = jail_read_file(&store.jail, "workspace", 1 << 20, &store.workspace, &size);
    if (r < 0)
        return error_set(error, EBADMSG, "the store \"%s\" is damaged: it names no workspace",
                         ESCAPED(store.path));
    *out = store;
    store = STORE_NONE;
    return 0;
}

static int open_root(const char *path)
{
    return or_errno(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static int make_root(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
    return mkdir(path, S_IRWXU) < 0 && errno != EEXIST ? negative_errno() : open_root(path);
}

/* It gets its name when it is whole. Of two that make it at once, either may win. */
static int make_store(int root, const char *name, const char *workspace)
{
    char temporary[NAME_MAX + 1];
    char version[32];
    (void)snprintf(temporary, sizeof temporary, ".%s.%d", name, getpid());
    (void)snprintf(version, sizeof version, VERSION_PREFIX "%d\n", STORE_VERSION);

    int r = jail_mkdir(root, temporary, S_IRWXU);
    AUTO_CLOSE int dir = r < 0 ? r : jail_open_in(root, temporary, O_PATH | O_DIRECTORY);
    r = dir < 0 ? dir : jail_replace_file(dir, "workspace", workspace, strlen(workspace));
    if (r == 0)
        r = jail_replace_file(dir, "version", version, strlen(version));
    if (r == 0)
        r = jail_rename(root, temporary, root, name, 0);
    if (r < 0)
        (void)jail_remove_tree(root, temporary);
    return r == -ENOTEMPTY || r == -EEXIST ? 0 : r;
}

static int find_roots(struct state_roots *roots, struct error *error)
{
    if (state_roots_find(roots) < 0)
        return error_errno(error, ENOMEM, "cannot find the state directory");
    if (roots->searched == 0)
        return error_set(error, ENOENT, "there is no state directory, and no home" WAY_OUT);
    return 0;
}

static int unusable_root(const char *path, int cause, struct error *error)
{
    return error_set(error, cause, "cannot use the state directory \"%s\": %s" WAY_OUT,
                     ESCAPED(path), strerror(-cause));
}

int store_open(struct store *out, const struct jail *workspace, const char *path, bool create,
               struct error *error)
{
    struct store_name name;
    int r = name_store(workspace->root, path, &name);
    if (r < 0)
        return error_errno(error, r, "cannot examine \"%s\"", ESCAPED(path));
    AUTO(state_roots_free) struct state_roots roots;
    r = find_roots(&roots, error);
    if (r < 0)
        return r;

    for (size_t i = 0; i < roots.searched; i++) {
        AUTO_CLOSE int root = open_root(roots.paths.items[i]);
        if (root < 0 && root != -ENOENT && i == 0)
            return unusable_root(roots.paths.items[i], root, error);
        r = root < 0 ? -ENOENT : open_named(out, root, roots.paths.items[i], name.text, error);
        if (r != -ENOENT && (r != -EACCES || i == 0))
            return r;
    }
    if (!create)
        return error_set(error, ENOENT, "nothing is stored for \"%s\"", ESCAPED(path));

    AUTO_CLOSE int root = make_root(roots.paths.items[0]);
    r = root < 0 ? root : make_store(root, name.text, path);
    if (r < 0)
        return unusable_root(roots.paths.items[0], r, error);
    return open_named(out, root, roots.paths.items[0], name.text, error);
}

/* PATH is absolute and resolved, so a link on it has been planted since. */
static int open_resolved(const char *path)
{
    AUTO_CLOSE int top = open_root("/");
    const struct jail host = {.root = top, .submounts = true};
    return top < 0 ? top : jail_open(&host, path + strspn(path, "/"), O_PATH | O_DIRECTORY);
}

int store_find(struct store *out, struct jail *workspace, const char *dir, struct error *error)
{
    AUTO_FREE char *path = realpath(dir, NULL);
    if (!path)
        return error_errno(error, negative_errno(), "cannot open \"%s\"", ESCAPED(dir));
    struct error none;
    error_format(&none, ENOENT,
                 "no journal or other state is stored for \"%s\", or a directory above it\n"
                 "\"wsfs run\" keeps a journal, and so does a mount with \"--journal on\".",
                 ESCAPED(path));

    for (; path[0] != '\0'; *strrchr(path, '/') = '\0') {
        AUTO_CLOSE int fd = open_resolved(path);
        struct jail jail = {.root = fd, .submounts = true};
        int r = fd < 0 ? -ENOENT : store_open(out, &jail, path, false, error);
        if (r == 0) {
            *workspace = jail;
            (void)take_fd(&fd);
        }
        if (r != -ENOENT)
            return r;
    }
    *error = none;
    return error_result(error);
}

int store_open_part(const struct store *store, const char *name, bool create)
{
    int r = create ? jail_mkdir(store->jail.root, name, S_IRWXU) : 0;
    return r < 0 && r != -EEXIST ? r : jail_open_in(store->jail.root, name, O_PATH | O_DIRECTORY);
}

struct store_listing {
    const char *root;
    store_visitor *visit;
    void *context;
    int result;
};

static int visit_store(int root, const char *name, void *context)
{
    struct store_listing *listing = context;
    /* The private checkouts of "wsfs run --branch" lie here too. */
    const char *hash = strrchr(name, '-');
    if (name[0] == '.' || !hash || strlen(hash) != strlen("-0123456789abcdef"))
        return 0;
    AUTO(store_close) struct store store = STORE_NONE;
    struct error error;
    int r = open_named(&store, root, listing->root, name, &error);
    if (r != -ENOENT && r != -ENOTDIR)
        listing->result = listing->visit(r < 0 ? NULL : &store, &error, listing->context);
    return listing->result;
}

int store_each(store_visitor *visit, void *context)
{
    AUTO(state_roots_free) struct state_roots roots;
    struct store_listing listing = {NULL, visit, context, state_roots_find(&roots)};
    for (size_t i = 0; listing.result == 0 && i < roots.searched; i++) {
        listing.root = roots.paths.items[i];
        AUTO_CLOSE int root = open_root(listing.root);
        int r = root < 0 ? root : jail_list(root, visit_store, &listing);
        if (r < 0 && r != -ENOENT && listing.result == 0 && i == 0) {
            struct error error;
            (void)unusable_root(listing.root, r, &error);
            listing.result = visit(NULL, &error, context);
        }
    }
    return listing.result;
}

bool store_is_orphan(const struct store *store)
{
    AUTO_CLOSE int fd = open_resolved(store->workspace);
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP;
    struct store_name name;
    return name_store(fd, store->workspace, &name) == 0 &&
           strcmp(name.text, basename(store->path)) != 0;
}

int store_take(const struct store *store)
{
    if (flock(store->lock, LOCK_EX | LOCK_NB) == 0)
        return 0;
    int r = errno == EWOULDBLOCK ? -EBUSY : negative_errno();
    /* A conversion that fails has dropped the old lock. */
    (void)flock(store->lock, LOCK_SH);
    return r;
}

static int remove_part(int dir, const char *name, void *unused)
{
    (void)unused;
    bool is_label = strcmp(name, "version") == 0 || strcmp(name, "workspace") == 0;
    return is_label ? 0 : jail_remove_tree(dir, name);
}

int store_remove(const struct store *store)
{
    AUTO_FREE char *root_path = strdup(store->path);
    if (!root_path)
        return -ENOMEM;
    *strrchr(root_path, '/') = '\0';
    AUTO_CLOSE int root = open_root(root_path);
    /* The parts go first, so that what a failure leaves is still a store. */
    int r = root < 0 ? root : jail_list(store->jail.root, remove_part, NULL);
    return r < 0 ? r : jail_remove_tree(root, basename(store->path));
}

int store_check_root(char **root, struct error *error)
{
    AUTO(state_roots_free) struct state_roots roots;
    int r = find_roots(&roots, error);
    if (r < 0)
        return r;
    AUTO_FREE char *path = strdup(roots.paths.items[0]);
    if (!path)
        return error_errno(error, ENOMEM, "cannot find the state directory");

    char *nearest = roots.paths.items[0];
    while ((r = or_errno(access(nearest, W_OK | X_OK))) == -ENOENT &&
           strrchr(nearest, '/') > nearest)
        *strrchr(nearest, '/') = '\0';
    if (r < 0)
        return unusable_root(path, r, error);
    *root = take_pointer(&path);
    return 0;
}

void store_close(struct store *store)
{
    close_fd(&store->jail.root);
    close_fd(&store->lock);
    free(store->path);
    free(store->workspace);
    *store = STORE_NONE;
}
