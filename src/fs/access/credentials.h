/* Owners and privileges: how ids appear, who a new file belongs to, and set-id bits. */
#pragma once

#include "fs.h"

/* Gives the calling thread a umask of its own, and puts CAP_FSETID aside so that the host clears
 * set-id bits on each write. Call it first in every thread that serves requests. */
int credentials_enter_thread(const struct fs *fs);

/* Replaces the host's ids in ST by those that the mount shows. */
void credentials_show(const struct fs *fs, struct stat *st);

/* Turns the ids of a chown of NODE, as shown, into the host's. -1 stays. */
int credentials_to_host(const struct request *request, struct node *node, const struct stat *st,
                        uid_t *uid, gid_t *gid);

/* Between these two, files are made with the caller's umask and for their proper owner. */
int credentials_begin_creating(const struct request *request);
void credentials_end_creating(const struct request *request);

/* Between a call with true and one with false, a change to a directory keeps its set-group-id bit,
 * whatever its group. */
void credentials_keep_setgid(const struct fs *fs, bool keep);

/* MODE without the bits that a file of its type may not be given. */
mode_t credentials_safe_mode(const struct fs *fs, mode_t mode);

/* File capabilities count as set-id bits do. */
bool credentials_has_capabilities(const struct fs *fs, int fd, const struct stat *st);
/* Refuses to make, change or multiply a device node of MODE, unless that is allowed. */
int credentials_check_device(const struct request *request, struct place place, mode_t mode);
