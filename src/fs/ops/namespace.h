/* The operations that make and remove names, and reading a link. */
#pragma once

#include "fs.h"

/* Makes a directory, a special file or an empty file, by the type in MODE. */
int fs_make(struct request *request, struct place place, mode_t mode, dev_t device,
            struct entry *entry);
int fs_symlink(struct request *request, struct place place, const char *target,
               struct entry *entry);
int fs_link(struct request *request, struct node *node, struct place place, struct entry *entry);
int fs_remove(struct request *request, struct place place, bool is_dir);
int fs_readlink(struct request *request, struct node *node, char target[static PATH_MAX]);

/* Turns the EEXIST of a creation at PLACE into the refusal of a rule that hides what is there. */
int namespace_explain_clash(const struct request *request, struct place place, int dir);
