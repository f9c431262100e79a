/* What every part of the survey shares: its state, its messages, and its access to files.
 *
 * Paths here are absolute host paths, because links and git's files lead in and out of the
 * workspace. A rule on a path outside is dropped. Functions that fail fill the survey's error. */
#pragma once

#include <limits.h>

#include "automaton.h"
#include "wsfs/workspace.h"

/* What a git configuration has the host run. A relative path starts where git runs. */
struct programs {
    struct strlist hooks;    /* directories */
    struct strlist commands; /* for the shell */
};

struct survey {
    struct workspace *workspace;
    struct rules *rules;
    unsigned presets;
    bool fold;
    bool inspect;
    struct jail host;       /* rooted at "/", for what lies outside the workspace */
    struct strlist pending; /* directories yet to be read */
    void *seen;             /* a tsearch() tree of the repositories already read */
    struct programs global; /* from the user's and the system's git configuration */
    struct error *error;
};

int survey_no_memory(struct survey *survey);
int survey_no_state(struct survey *survey, const char *path);
int survey_warn(struct survey *survey, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Whether a failure to open means that the mount could not reach the file either. */
bool survey_is_unreachable(int failure);

/* PATH from the workspace root, without a leading slash, or NULL if it lies outside. */
const char *survey_inside(const struct survey *survey, const char *path);

/* PATH as the user would look for it: from the workspace root if it lies inside. */
const char *survey_shown(const struct survey *survey, const char *path);

/* Stores PATH, taken from DIR unless it is absolute. Returns false if that is too long. */
bool survey_join(char out[static PATH_MAX], const char *dir, const char *path);

/* Expands "~" and "~user" as git and the shell do. *OUT stays NULL if PATH is empty or has no such
 * home. Returns 0 or -ENOMEM, and leaves the survey's error alone. */
int survey_expand_home(const char *path, char **out);

/* Whether the mount shows nothing below a directory with this state. */
bool survey_hides_contents(const struct rule_state *state);

/* These two follow no link, return -errno and leave the survey's error alone. */
int survey_open(const struct survey *survey, const char *path, int flags);
int survey_read(const struct survey *survey, const char *path, size_t limit, char **data,
                size_t *size);
