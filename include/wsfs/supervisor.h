/* The process that mounts, starts the worker, hears its denials, answers the control socket and
 * cleans up. It never makes a request of its own mount, and never waits for a reader. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "wsfs/attach.h"
#include "wsfs/audit.h"
#include "wsfs/control.h"
#include "wsfs/daemon.h"
#include "wsfs/denials.h"
#include "wsfs/worker.h"

enum supervisor_mode {
    SUPERVISOR_FOREGROUND,
    SUPERVISOR_BACKGROUND, /* logs to syslog */
    SUPERVISOR_ATTACHED,   /* serves one command, and shares its stderr */
};

struct supervisor {
    /* Set by the caller, who zeroes the rest. */
    const struct workspace *workspace;
    const struct daemon_config *config;
    enum supervisor_mode mode;
    pid_t parent; /* of an attached one */
    int starter;  /* or -1: gets one struct error, with code 0 once the mount answers */

    struct attachment mount;
    struct worker worker;
    struct injector injector;
    int injector_failure;           /* 0, or why it could not be started */
    struct confinement confinement; /* as the worker reported it before any untrusted request */
    struct control control;
    int signals;
    pid_t probe; /* the process that waits for the mount's first answer, or 0 */
    bool probe_succeeded;
    bool answered;
    bool stopping;
    struct error failure;

    struct denials denials;
    uint64_t denials_dropped; /* as many of the worker's count as are recorded */
    int audit_file;
    struct audit *audit;   /* or NULL */
    struct audit *summary; /* or NULL */
    char output[1024];     /* the worker's unfinished line */
    size_t output_length;
};

/* Mounts on MOUNTPOINT, which it closes, and returns when the mount has ended. Returns -errno after
 * a failure, which it has told the starter or the log. */
int supervisor_run(struct supervisor *self, struct mountpoint *mountpoint);

/* What is mounted, enforced and denied, as `wsfs status --json` shows it. */
json_t *supervisor_status(const struct supervisor *supervisor);

/* Why passthrough was asked for and is not in force, or NULL. */
const char *supervisor_passthrough_problem(const struct supervisor *supervisor);
