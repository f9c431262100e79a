/* The state of one run, shared by the files of this directory. */
#pragma once

#include <sys/stat.h>

#include "checkout.h"
#include "engine.h"
#include "wsfs/cleanup.h"
#include "wsfs/container_path.h"
#include "wsfs/launch.h"
#include "wsfs/workspace.h"

/* Pulling an image or copying a repository may take this many engine timeouts. */
#define LONG_JOB_FACTOR 60

/* One directory or file, served by a daemon of its own. */
struct share {
    struct mount_spec spec; /* of an extra mount */
    char *source;           /* expanded, for DECLARED */
    struct declared_path declared;
    struct settings settings;
    struct workspace workspace;
    char *destination; /* in the container */
    char *mountpoint;  /* on the host */
    pid_t supervisor;  /* or 0 */
    int denials;       /* the daemon's summary, or -1 */
};

struct launch {
    const struct launch_request *request;
    const struct monitor *monitor;
    struct strlist *notes;
    const struct engine *engine;
    char *program; /* the engine's */
    pid_t client;  /* that program, while it runs the command */
    bool interactive;

    struct share *shares; /* the workspace, then the extra mounts */
    size_t count;
    char *source; /* resolved; with --branch it is not what is served */
    struct image image;
    struct checkout checkout;
    uid_t uid; /* of the command */
    gid_t gid;
    bool overrides_user;
    const char *missing_command; /* its name, if the container certainly lacks it */

    char *runtime;     /* this user's directory for all runs */
    char *directory;   /* this run's, in that */
    char *status_file; /* where the engine tells that the command has started */
    struct share base; /* holds the mountpoints, for MOUNT_USER_SERVICE */
};

static inline int out_of_memory(struct error *error)
{
    return error_set(error, ENOMEM, "out of memory");
}

/* Returns a new string, or NULL. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns NULL for an unknown NAME. */
const struct engine *engine_named(const char *name);

/* shares.c: the steps of launch_prepare(), in their order. */
int shares_admit(struct launch *launch, struct error *error);
int shares_reopen(struct launch *launch, struct error *error);
int shares_configure(struct launch *launch, struct error *error);
int shares_compile(struct launch *launch, struct error *error);
void share_free(struct share *share);

/* destinations.c: settles and checks the destinations. */
int destinations_check_mounts(struct launch *launch, struct error *error);
int destinations_choose_workdir(struct launch *launch, struct error *error);
int destinations_check_image(struct launch *launch, struct error *error);
int destinations_check_workspace(const struct launch *launch, struct error *error);
/* Sets MISSING_COMMAND where the engine would not tell. */
int destinations_find_command(struct launch *launch, struct error *error);

/* mounts.c */
int mounts_choose_paths(struct launch *launch, struct error *error);
/* Enters a private mount namespace, for MOUNT_USER_NAMESPACE. */
int mounts_unshare(struct launch *launch, struct error *error);
int mounts_start(struct launch *launch, struct error *error);
/* Whether a daemon has ended before its time. */
bool mounts_have_failed(const struct launch *launch);
int mounts_stop(struct launch *launch, struct error *error);
/* Removes the run's directory of daemons that are ending by themselves. */
void mounts_clean_up(const struct launch *launch);

/* engine_wait.c: runs the engine to its end. Returns the command's status, or -errno. */
int engine_wait(struct launch *launch, struct error *error);

/* summary.c: adds notes on what happened in the mounts. */
void summary_add_notes(struct launch *launch);
