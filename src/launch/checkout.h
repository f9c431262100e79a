/* A private checkout of a new branch.
 *
 * It shares no file with the user's repository. Once a command has run in it, the host's git never
 * takes it for a repository: its objects and references are read as data from a fresh one. */
#pragma once

#include <stdbool.h>

#include "child.h"
#include "wsfs/jail.h"

/* Entries of the checkout's directory. */
#define CHECKOUT_TREE "tree"
#define CHECKOUT_COPY "copy.git"

struct checkout {
    int timeout; /* for each git command, as in struct tool */
    int cancel;

    char *git;
    int repository;     /* the user's .git directory */
    const char *branch; /* borrowed */
    char *reference;    /* refs/heads/BRANCH */
    char *format;       /* the option that gives a new repository the same hash */
    char *start;        /* the commit that the branch starts at */
    char *references;   /* the user's, as input for update-ref */
    char *tips;         /* what they and START point at, one a line */

    char *path; /* of the directory */
    char *tree; /* of the checkout in it */
    int directory;
    bool was_served; /* so it may hold work */
};

#define CHECKOUT_NONE                                                                              \
    {                                                                                              \
        .repository = -1, .directory = -1                                                          \
    }

/* Checks that SOURCE is a repository that can take BRANCH, and chooses a place called NAME. */
int checkout_plan(struct checkout *checkout, const struct jail *source, const char *branch,
                  const char *name, struct error *error);

int checkout_create(struct checkout *checkout, struct error *error);

/* Brings the commits back, and removes the checkout unless KEEP or something would be lost. Nothing
 * may be writing to it any more. Does nothing if none was created. */
int checkout_collect(struct checkout *checkout, bool keep, struct strlist *notes,
                     struct error *error);

void checkout_free(struct checkout *checkout);

/* git.c */

enum git_place {
    GIT_USER,      /* the user's repository, with the user's configuration */
    GIT_DIRECTORY, /* the checkout's directory, with no configuration; -C chooses from there */
};

struct git_call {
    enum git_place place;
    const char *const *arguments;
    const char *input;       /* text, or NULL */
    int input_file;          /* or 0 */
    int output_file;         /* or 0 */
    struct tool_output *out; /* or NULL */
};

/* Runs git with hooks, monitors and every transport off. Any status but 0 is -EIO. */
int git_run(const struct checkout *checkout, const struct git_call *call, struct error *error);

/* The same for a command that prints one line. The caller frees *LINE. */
int git_line(const struct checkout *checkout, enum git_place place, const char *const *arguments,
             char **line, struct error *error);

/* Sends the objects that PACK selects to UNPACK, through a temporary file. */
int git_transfer(const struct checkout *checkout, struct git_call pack, struct git_call unpack,
                 struct error *error);
