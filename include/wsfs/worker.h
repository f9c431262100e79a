/* The confined process that serves requests, as its supervisor sees it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include "wsfs/confine.h"
#include "wsfs/error.h"
#include "wsfs/event_injector.h"
#include "wsfs/journal_channel.h"
#include "wsfs/report.h"
#include "wsfs/workspace.h"

/* Memory that the worker shares with its supervisor, who trusts none of it to be well formed. */
struct worker_page {
    struct fs_report report;
    struct confinement confinement;
    struct error failure;
    _Atomic uint32_t running; /* the kernel clears it when the main thread ends before others */
};

struct worker {
    pid_t pid; /* or 0 once it has been reaped */
    int status;
    int fuse;     /* borrowed */
    int denials;  /* struct denial datagrams arrive here */
    int output;   /* its stderr */
    int lifeline; /* it gets SIGTERM when this closes */
    struct worker_page *page;
    pthread_t watchdog;
    bool watched;
};

#define WORKER_NONE ((struct worker){.denials = -1, .output = -1, .lifeline = -1})

/* Forks the worker, so the caller must have one thread. Call worker_free() whatever it returns.
 * HELD is the directory of the held area, or -1. */
int worker_start(struct worker *worker, const struct workspace *workspace, int held, int fuse,
                 const struct injector *injector, struct journal_channel journal, bool debug);

/* Starts a thread that raises SIGCHLD if the worker is killed but one of its threads is stuck. */
int worker_watch(struct worker *worker);

/* Whether it serves no more. Ask after SIGCHLD. */
bool worker_has_ended(struct worker *worker);

/* Asks it to end, and kills it if it does not. Returns -errno if it failed, now or before. */
int worker_stop(struct worker *worker, struct error *error);

void worker_free(struct worker *worker);
