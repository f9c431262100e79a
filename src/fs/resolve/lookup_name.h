/* From a name to a node: lookups, and what the kernel may cache of their answers. */
#pragma once

#include "fs.h"

/* Looks PLACE up. An absent name is success with no node, since that answer can be cached too. */
int fs_lookup(struct request *request, struct place place, struct entry *entry);

void fs_forget(struct fs *fs, struct node *node, uint64_t count);

/* Describes what the host has at PLACE, whose directory is open as DIR, and judges nothing. */
int lookup_stat(struct fs *fs, struct place place, int dir, struct lookup_result *seen);

/* Looks PLACE up in its directory, which is open as DIR. An absent name is ENOENT. */
int entry_find(struct request *request, struct place place, int dir, struct entry *entry);

/* The same for a listing: a hidden name is ENOENT too, and is no denial. */
int entry_list(struct fs *fs, struct place place, int dir, struct entry *entry);

/* Makes the entry of a regular file that has just been created. */
int entry_of_new_file(struct fs *fs, const struct lookup_result *seen, struct entry *entry);

/* Brings the table up to date with PLACE, without the kernel. FLAGS are learn_flags. Gives the
 * node, referenced. */
int lookup_refresh(struct fs *fs, struct place place, unsigned flags, struct node **node);

/* Learns the case rule of the directory NODE, open as FD, and has it watched if WATCH is set. */
void lookup_prepare_dir(struct fs *fs, struct node *node, int fd, bool watch);

/* A sealed path is an empty directory, whatever the host holds there. */
void policy_apply_seal(const struct rule_state *state, struct jail_stat *stat);
