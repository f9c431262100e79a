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
    const struct guardian *guardian;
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
    char *stage;       /* this run's, in that */
    char *status_file; /* where the engine tells that the command has started */
    struct share base; /* holds the mountpoints, for AUDIENCE_SERVICE */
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

/* places.c: settles and checks the destinations. */
int places_check_mounts(struct launch *launch, struct error *error);
int places_choose_workdir(struct launch *launch, struct error *error);
int places_check_image(struct launch *launch, struct error *error);
int places_check_workspace(const struct launch *launch, struct error *error);
/* Sets MISSING_COMMAND where the engine would not tell. */
int places_lack_command(struct launch *launch, struct error *error);

/* stage.c */
int stage_name(struct launch *launch, struct error *error);
/* Enters a private mount namespace, for AUDIENCE_NAMESPACE. */
int stage_isolate(struct launch *launch, struct error *error);
int stage_mount(struct launch *launch, struct error *error);
/* Whether a daemon has ended before its time. */
bool stage_has_failed(const struct launch *launch);
int stage_unmount(struct launch *launch, struct error *error);
/* Removes the stage of daemons that are ending by themselves. */
void stage_clear(const struct launch *launch);

/* supervise.c: runs the engine to its end. Returns the command's status, or -errno. */
int supervise(struct launch *launch, struct error *error);

/* summary.c: adds notes on what happened in the mounts. */
void summarise(struct launch *launch);
