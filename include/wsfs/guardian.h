/* Does a job in a process that outlives its caller, so that SIGKILL cannot skip the cleaning up.
 *
 * The guardian is a child in a session of its own, with every signal blocked. The process that the
 * user started only relays signals to it, and waits.
 */
#pragma once

#include <stdbool.h>

#include "wsfs/error.h"

/* If the guardian is killed, so is the process group that owns SIGNALS, by F_SETOWN. */
struct guardian {
    int signals;     /* readable while guardian_next_signal() has something */
    bool foreground; /* stdin is a terminal that the caller was entitled to read */
};

/* Runs JOB in the guardian and returns its exit status, or -errno if the guardian was killed. */
int guardian_run(int (*job)(const struct guardian *guardian, void *context), void *context,
                 struct error *error);

/* The next signal that the caller got, or 0. Once the caller is gone, it is always SIGKILL. A
 * change of window size is not among them: the guardian gets SIGWINCH itself. */
int guardian_next_signal(const struct guardian *guardian);
