/* Keeps a link's ".." steps inside the mount.
 *
 * The kernel takes those steps itself, after READLINK is answered, through the parents that it
 * knows. So a link is judged from every directory that it has been seen in, and each directory on
 * the way is marked with the steps that may remain, which a later move must leave room for. A
 * mark is lowered once the kernel has forgotten the links that needed it. */
#pragma once

#include "fs.h"

int symlink_depth_create(struct fs *fs);
void symlink_depth_destroy(struct fs *fs);

/* A walk that has read a link may take its steps after a reload. */
void symlink_depth_hand_over(struct handover *handover, struct fs *fs);

/* Whether a link in DIR could take STEPS steps. */
bool symlink_depth_fits(struct fs *fs, struct node *dir, unsigned steps);

/* Whether LINK may take STEPS steps. If so, marks its way. Call it with no lock held. */
bool symlink_depth_reserve(struct fs *fs, struct node *link, unsigned steps);

/* The other two need the rename lock. */

/* Whether the directory DIR may move into PARENT. */
bool symlink_depth_allows_move(struct fs *fs, struct node *dir, const struct node *parent);

/* Records a rename between two directories that the kernel has yet to apply. MOVED went from FROM
 * to TO, and EXCHANGED, unless NULL, the other way. */
void symlink_depth_note_move(struct fs *fs, struct place from, struct node *moved, struct node *to,
                             struct node *exchanged);
