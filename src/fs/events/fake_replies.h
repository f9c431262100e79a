/* Answers the injector's requests as if they had done what the host has already done.
 *
 * Nothing here changes the host, whatever the injector asks and whenever it does. */
#pragma once

#include "files/handles.h"

/* What the injector's lookups find while it carries out one command. */
struct fake_names {
    struct fake_name {
        struct place place; /* has no directory if it is unused */
        struct node *node;  /* NULL for an absent name */
    } names[2];
};

int fake_replies_create(struct fs *fs, pid_t injector);
void fake_replies_destroy(struct fs *fs);

/* Takes nobody for the injector any more. Only for one that has never had a command to act. */
void fake_replies_disable(struct fs *fs);

bool is_from_injector(const struct request *request);

/* Whether this is a request of the injector's that has no fake below. */
bool fake_replies_refuse(const struct fs *fs, pid_t caller, uint32_t opcode);

/* FAKES is borrowed until fake_replies_end(), which returns whether the injector looked the first
 * name up. */
void fake_replies_begin(struct fs *fs, const struct fake_names *fakes);
bool fake_replies_end(struct fs *fs);

/* Waits until the kernel has taken any size of NODE that is on its way to the injector. It may be
 * from before a host write, and would clip what is read after that. */
void fake_replies_wait_for_size(struct fs *fs, const struct node *node);

/* Each replaces the operation of the same name. */
int fake_lookup(struct request *request, struct place place, struct entry *entry);
int fake_setattr(struct request *request, struct node *node, const struct handle *handle,
                 const struct stat *wanted, int which, struct attributes *attributes);
int fake_make(struct request *request, struct place place, mode_t mode, dev_t device,
              struct entry *entry);
int fake_symlink(struct request *request, struct place place, const char *target,
                 struct entry *entry);
int fake_remove(struct request *request, struct place place, bool is_dir);
int fake_rename(struct request *request, struct place from, struct place to, unsigned flags);
int fake_open(struct request *request, struct node *node, struct fuse_file_info *info);
