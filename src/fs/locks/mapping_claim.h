/* Keeps a file that serves a database as shared memory to one side: this mount, another, or the
 * host. Each side has its own copy of a mapped page, so two at once would lose commits.
 *
 * FUSE is not told of mmap(). But each user of such a file holds a shared lock on one byte, to tell
 * the next that the memory is in use. The mount claims that byte on the host with an exclusive
 * lock, and moves its users' locks to a byte far away, where they meet only each other's. */
#pragma once

#include "files/handles.h"
#include "notify/host_changes.h"

/* For all but the last, the file's handles are locked. */

/* If RANGE is that byte, claims the file unless the mount has it already. Returns 0, -EBUSY with a
 * denial if another side uses the file, -EAGAIN if the caller is to wait for that, or -ENOLCK. */
int claim_begin(const struct request *request, const struct handle *handle,
                const struct flock *range, bool may_wait);

/* Ends the claim if no user's lock is left. */
void claim_end_if_unused(struct node_handles *opens);

void claim_hand_over(struct handover *handover, struct node_handles *opens);

/* Where a user's RANGE is locked on the host, and the reverse. */
struct flock claim_range_on_host(const struct node_handles *opens, struct flock range);
struct flock claim_range_in_mount(const struct node_handles *opens, struct flock range);

/* Whether the file is claimed, and stays so whatever happens to RANGE. */
bool claim_outlasts(const struct node_handles *opens, const struct flock *range);

/* Reports a denial if a user that asked about RANGE has found another mount's claim. */
void claim_explain_conflict(const struct request *request, const struct handle *handle,
                            const struct flock *range);

/* Reports a denial if CHANGE shows that another side has tried to use a claimed file. The host does
 * not tell of the locks that it refuses. */
void claim_note_host_change(struct fs *fs, const struct host_change *change);
