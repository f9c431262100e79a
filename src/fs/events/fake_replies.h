/* Answers the herald's requests as if they had done what the host has already done.
 *
 * Nothing here changes the host, whatever the herald asks and whenever it does. */
#pragma once

#include "files/handles.h"

/* What the herald's lookups find while it carries out one order. */
struct scene {
    struct role {
        struct place place; /* has no directory in an unused role */
        struct node *node;  /* NULL for an absent name */
    } roles[2];
};

int charade_create(struct fs *fs, pid_t herald);
void charade_destroy(struct fs *fs);

/* Takes nobody for the herald any more. Only for one that has never had an order to act. */
void charade_dismiss(struct fs *fs);

bool charade_is_for(const struct request *request);

/* Whether this is a request of the herald's that has no stand-in below. */
bool charade_refuses(const struct fs *fs, pid_t caller, uint32_t opcode);

/* SCENE is borrowed until charade_end(), which returns whether the herald looked the first role up.
 */
void charade_begin(struct fs *fs, const struct scene *scene);
bool charade_end(struct fs *fs);

/* Waits until the kernel has taken any size of NODE that is on its way to the herald. It may be
 * from before a host write, and would clip what is read after that. */
void charade_await(struct fs *fs, const struct node *node);

/* Each stands in for the operation of the same name. */
int charade_lookup(struct request *request, struct place place, struct entry *entry);
int charade_setattr(struct request *request, struct node *node, const struct handle *handle,
                    const struct stat *wanted, int which, struct attributes *attributes);
int charade_make(struct request *request, struct place place, mode_t mode, dev_t device,
                 struct entry *entry);
int charade_symlink(struct request *request, struct place place, const char *target,
                    struct entry *entry);
int charade_remove(struct request *request, struct place place, bool is_dir);
int charade_rename(struct request *request, struct place from, struct place to, unsigned flags);
int charade_open(struct request *request, struct node *node, struct fuse_file_info *info);
