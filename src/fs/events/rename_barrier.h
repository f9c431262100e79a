/* Keeps users of the mount from failing while the injector moves a directory to another parent.
 *
 * A lookup of the new name has the kernel move the directory too. That is ESTALE while the injector
 * holds the kernel's lock for renames, and waits for the lookup to let go of the new parent. The
 * one retry would overtake the injector, so it is held back before it locks that parent.
 *
 * The same lookup is ESTALE while anyone holds the old parent's lock, so a repeated one pauses. */
#pragma once

#include "fs.h"

int rename_barrier_create(struct fs *fs);
void rename_barrier_destroy(struct fs *fs);

/* PARENT, the new one, is borrowed until rename_barrier_end(). */
void rename_barrier_begin(struct fs *fs, const struct node *moved, const struct node *parent);
void rename_barrier_end(struct fs *fs);

/* Whether NODE is the new parent. Its attributes must then not be cached. */
bool rename_barrier_leads_to(const struct fs *fs, const struct node *node);

/* Call before answering a lookup in PARENT with the directory FOUND. It may wait. */
void rename_barrier_note_lookup(const struct request *request, const struct node *parent,
                                const struct node *found);

/* Call before describing NODE, which may be NULL. Waits if a retry may be on its way through it. */
void rename_barrier_wait(const struct request *request, const struct node *node);
