/* All that the supervisor knows of its mount. */
#pragma once

#include <stdbool.h>

#include "wsfs/attach.h"
#include "wsfs/audit.h"
#include "wsfs/control.h"
#include "wsfs/daemon_config.h"
#include "wsfs/denials.h"
#include "wsfs/held_store.h"
#include "wsfs/recorder.h"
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
    struct recorder recorder;
    struct store store; /* this and the next: open only with --hold */
    struct held_store held;
    struct control control;
    int signals;
    int mount_table; /* or -1: tells of each change in this namespace's mounts */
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
