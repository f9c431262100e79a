/* What wsfs keeps for one workspace: a private directory in a state root, which no mount shows.
 *
 *   NAME-HASH/version     "wsfs store 1"
 *             workspace   the workspace's path
 *             PART/       one directory for each thing that is kept, such as "journal"
 *
 * What lies in a part came from inside. Reach it through the jail, and escape it when printing.
 */
#pragma once

#include "wsfs/error.h"
#include "wsfs/jail.h"

#define STORE_VERSION 1

struct store {
    struct jail jail; /* rooted at the store's directory */
    char *path;       /* of that directory */
    char *workspace;  /* the workspace's path */
    int lock;         /* shared by all that have the store open; keep it across a fork */
};

#define STORE_NONE ((struct store){.jail.root = -1, .lock = -1})

/* Opens the store of the directory WORKSPACE, whose resolved path is PATH. A new directory at an
 * old one's path has a store of its own. Fails with ENOENT if there is none and CREATE is false,
 * with EPROTONOSUPPORT for a newer version, and with EBADMSG for a damaged one. */
int store_open(struct store *out, const struct jail *workspace, const char *path, bool create,
               struct error *error);

/* Opens the store of the nearest directory at or above DIR that has one, and that directory as
 * WORKSPACE, whose root the caller closes. */
int store_find(struct store *out, struct jail *workspace, const char *dir, struct error *error);

/* Returns an O_PATH descriptor of the part NAME, or -errno. */
int store_open_part(const struct store *store, const char *name, bool create);

/* Gets each store, open; or NULL and why it cannot be opened. Returns 0 to go on. */
typedef int store_visitor(struct store *store, const struct error *failure, void *context);

/* Visits this user's stores. Returns 0, a visitor's result, or -ENOMEM. */
int store_each(store_visitor *visit, void *context);

/* Whether the workspace is certainly no longer at its path. */
bool store_is_orphan(const struct store *store);

/* Makes the caller the store's only user until it closes it. EBUSY while there is another. */
int store_take(const struct store *store);

/* Removes a store that the caller has taken, with all its parts. */
int store_remove(const struct store *store);

/* Whether new stores could be made. Stores their place in *ROOT, which the caller frees. Makes
 * nothing. */
int store_check_root(char **root, struct error *error);

void store_close(struct store *store);
