/* Follows a thread through the kernel's one retry after ESTALE.
 *
 * The retry looks the name up again and then uses it. So that a second replacement by the host
 * cannot fail it, the descriptor from that lookup is held for the thread, for a second at most. */
#pragma once

#include "fs.h"

int retries_create(struct fs *fs);
void retries_destroy(struct fs *fs);

/* Notes that the caller is about to get ESTALE because of CAUSE, and returns -ESTALE. */
int retry_begin(const struct request *request, struct node *cause);

/* Whether the caller lately got ESTALE because of CAUSE. */
bool retry_follows(const struct request *request, const struct node *cause);

/* Sends the caller round for NODE with -ESTALE; or returns 0 and ends the retry, if this is it. */
int retry_once(const struct request *request, struct node *node);

/* Whether the caller has got ESTALE since TIME, or may be in the middle of its retry. */
bool retry_since(const struct request *request, int64_t time);

/* Takes over *FD, which holds NODE, if the caller is retrying. */
void retry_hold(const struct request *request, struct node *node, int *fd);

/* Opens NODE from the descriptor that is held for the caller, or returns -ESTALE. */
int retry_open(const struct request *request, const struct node *node, int flags);

/* Whether any thread holds NODE. Its name must then be looked up at every use: that is how a held
 * descriptor never serves a call that began after the file was replaced. */
bool retry_holds(struct fs *fs, const struct node *node);

/* The caller has opened, made, changed or removed its file. */
void retry_end(const struct request *request);

/* Lets go of what is overdue. Returns whether anything is left. */
bool retries_expire(struct fs *fs);
