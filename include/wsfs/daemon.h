/* Mounts a workspace and keeps it served: a supervisor process and its confined worker. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "wsfs/error.h"
#include "wsfs/workspace.h"

struct daemon_config {
    const char *mountpoint; /* a directory, or a regular file when the workspace is one file */
    bool allow_other;       /* implied for root, also for the root of a user namespace */
    bool debug;
    bool writable_mount; /* a read-only workspace is refused by the daemon, and by no mount flag */
    int denial_summary;  /* or -1: takes one JSON object a line, as the audit log has them */
};

/* Starts the supervisor as a child that unmounts and ends when the caller does, even by SIGKILL.
 * Returns once the mount answers. It mounts directly where the caller may, else with fusermount3.
 */
int daemon_start_attached(const struct workspace *workspace, const struct daemon_config *config,
                          pid_t *supervisor, struct error *error);

/* Unmounts, cutting off every user of the mount, and reaps the supervisor. Returns -errno if the
 * daemon had already failed. */
int daemon_stop(pid_t supervisor, struct error *error);
