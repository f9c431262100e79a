/* What the commands that act on a workspace's store share: -C DIR, RUN and PATH. */
#pragma once

#include "wsfs/cli.h"
#include "wsfs/journal_changes.h"

/* The option, for a command's table. */
#define OPTION_DIRECTORY(variable)                                                                 \
    {                                                                                              \
        "directory", 'C', "DIR", "act as if started in DIR", .value = (variable)                   \
    }

/* The nearest workspace at or above a directory that has a store. */
struct stored {
    struct store store; /* moves into JOURNAL when that is opened */
    struct jail workspace;
    const char *path; /* of the workspace */
    struct journal journal;
    char *start; /* that directory, resolved */
};

#define AUTO_STORED(name)                                                                          \
    AUTO(stored_close)                                                                             \
    struct stored name = {.store = STORE_NONE, .workspace.root = -1, .journal = JOURNAL_NONE}

/* DIRECTORY is that of -C, or NULL. */
int stored_open(struct stored *stored, const char *directory, struct error *error);

/* Opens the journal too, and ends the runs in it that were killed. */
int stored_open_journal(struct stored *stored, const char *directory, struct error *error);

void stored_close(struct stored *stored);

/* Turns WORDS, a NULL-terminated list or NULL, into paths from the workspace's root. They need not
 * exist. */
int stored_resolve_paths(const struct stored *stored, char *const *words, struct strlist *out,
                         struct error *error);

/* Reads a run's number. */
int run_id_parse(const char *text, unsigned *out, struct error *error);

/* A run, and the paths in it, that a command line names as "[RUN] [-- PATH...]". */
struct selection {
    struct journal_run run;
    struct change_list changes;
    struct strlist paths; /* its items are NULL for all */
};

#define AUTO_SELECTION(name) AUTO(selection_free) struct selection name = {.run = RUN_NONE}

/* Stores the RUN among ARGUMENTS, or 0. A failure is a usage error. */
int selection_parse(const struct cli_arguments *arguments, unsigned *id, struct error *error);

/* Opens run ID or, for 0, the last that changed one of the paths. Fails if it changed none of one
 * path that is named. It may be called again, for another run. */
int selection_open(struct selection *selection, const struct journal *journal, unsigned id,
                   struct error *error);

void selection_free(struct selection *selection);
