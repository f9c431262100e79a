/* Reads a workspace once, before it is served, for the rules that no pattern can give: where
 * symlinks lead, and what repositories declare. It only ever adds rules.
 *
 * Paths here are absolute host paths, because links and git's files lead in and out of the
 * workspace. A rule on a path outside is dropped. Functions that fail fill the survey's error. */
#pragma once

#include <limits.h>

#include "compile.h"
#include "git.h"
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

struct survey_entry {
    const char *dir; /* absolute */
    const char *name;
    unsigned char type; /* DT_DIR, DT_LNK, DT_REG, ... */
    const struct rule_state *state;
    const struct rule_state *dir_state;
};

/* Must add no rule: that would end the life of the states. */
typedef int survey_visitor(struct survey *survey, const struct survey_entry *entry, void *context);

/* survey.c */

/* Adds the rules and the warnings that follow from what the workspace holds. */
int survey_workspace(struct workspace *workspace, bool inspect, struct error *error);

/* Takes a directory from the pending ones and visits its entries. The caller frees *DIR. */
int survey_next_directory(struct survey *survey, char **dir, survey_visitor *visit, void *context);

/* survey_paths.c */

int survey_no_memory(struct survey *survey);
int survey_no_state(struct survey *survey, const char *path);
int survey_warn(struct survey *survey, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Whether a failure to open means that the mount could not reach the file either. */
bool survey_is_out_of_reach(int failure);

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
bool survey_is_covered(const struct rule_state *state);

/* These two follow no link, return -errno and leave the survey's error alone. */
int survey_open(const struct survey *survey, const char *path, int flags);
int survey_read(const struct survey *survey, const char *path, size_t limit, char **data,
                size_t *size);

/* Stores the state of PATH, which lies inside. It lasts until the next rule is added. */
int survey_state(struct survey *survey, const char *path, bool is_dir,
                 const struct rule_state **out);

/* Follows the links in PATH, taken from DIR. Given an ORIGIN, it pins those in the workspace, so
 * that the answer stays true. Returns 1, or 0 if the path is too long or loops. */
int survey_resolve(struct survey *survey, const char *dir, const char *path, const char *origin,
                   char out[static PATH_MAX]);

/* Protects what PATH, taken from DIR, leads to, and pins the way there. */
int survey_protect(struct survey *survey, const char *dir, const char *path, const char *origin);

/* Applies below the resolved directory PATH the rules that would hold below the directory LIKE,
 * with the exceptions in the trees up to LAST. */
int survey_graft(struct survey *survey, const char *path, const char *like, enum tree last,
                 const char *origin);

/* The same, where all below PATH is yet to be read anyway. Returns 1 if it added rules. */
int survey_graft_ahead(struct survey *survey, const char *path, const char *like, enum tree last,
                       const char *origin);

/* survey_git.c */

/* Reads what holds for every repository, and the repository that the workspace is a part of. */
int survey_git_surroundings(struct survey *survey);

/* Reads the repository whose ".git" is in DIR. */
int survey_git_checkout(struct survey *survey, const char *dir);

/* Reads DIR as a repository if the HEAD in it is git's. Returns 1 if it is. */
int survey_git_bare(struct survey *survey, const char *dir);

/* Guards DIR, which has a repository's other parts. An earlier mount may have let them be made, or
 * let the HEAD be spoiled, so it gets the rules and none of their exceptions. */
int survey_git_lookalike(struct survey *survey, const char *dir);

/* Reads the configuration in DIR, the git directory of a worktree that may lie elsewhere. */
int survey_git_worktree(struct survey *survey, const char *dir);

/* survey_programs.c */

/* Protects the directory of hooks PATH, taken from DIR, and what the links in it lead to. */
int survey_protect_hooks(struct survey *survey, const char *dir, const char *path);

/* Protects the files that the shell's COMMAND names when it runs in DIR. */
int survey_protect_command(struct survey *survey, const char *dir, const char *command);

/* survey_warnings.c */

/* Warns of rules that will not do what they seem to. */
int survey_check_settings(struct survey *survey);

/* Warns if the file NAME, which the repository at WORKTREE tracks, is hidden. */
int survey_check_tracked(struct survey *survey, const char *worktree, const char *name);

/* Warns of each ruled file that has other names. */
int survey_check_hard_links(struct survey *survey);
