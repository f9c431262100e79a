/* Records one run: saves what each change would destroy, before it is made.
 *
 * It needs no more than the workspace and two descriptors, so it works in the confined worker. For
 * all else it asks whoever holds the store. Any thread may call it. */
#pragma once

#include "wsfs/journal_format.h"

enum store_call_kind {
    CALL_RESERVE_RECORDS, /* room in the log for at least BYTES; the result is how many */
    CALL_RESERVE_CONTENT, /* the same, for what is saved there */
    CALL_CREATE,          /* the saved file NUMBER, for BYTES; the result is its descriptor */
    CALL_LINK,            /* keep PATH, which has VERSION, as the saved file NUMBER */
    CALL_DROP,            /* the saved file NUMBER */

    /* The rest are the worker's own, and not the writer's. */
    CALL_OPEN_LOG, /* this and the next: the result is the run's descriptor */
    CALL_OPEN_STAMPS,
    CALL_NEXT_RUN, /* no change is under way, so the run may end */
    CALL_MARKED,   /* the next run is being recorded, or cannot be */
};

struct store_call {
    uint64_t kind;
    uint64_t bytes;
    uint64_t number;
    uint64_t version;
};

/* Returns the result, or -errno: EDQUOT where the journal is full. PATH may be NULL. */
typedef int store_caller(void *context, const struct store_call *call, const char *path);

struct writer_config {
    const struct jail *workspace;
    bool is_strict; /* refuse a change that cannot be recorded */
    store_caller *call;
    void *context;
    _Atomic uint64_t *unsaved; /* or NULL: counts what could not be saved or recorded in this run */
};

/* The descriptors that a run is written through. */
struct run_files {
    int log;
    int stamps;
};

struct journal_writer;
struct tracked_file;

/* Takes over FILES, whatever it returns. */
int journal_writer_create(const struct writer_config *config, struct run_files files,
                          struct journal_writer **out);
void journal_writer_destroy(struct journal_writer *writer);

/* Waits until no change is under way, and goes on with the files that NEXT gives. */
void journal_writer_switch(struct journal_writer *writer,
                           int (*next)(void *context, struct run_files *files));

enum journal_kind {
    JOURNAL_CREATE,   /* TO, of MODE */
    JOURNAL_LINK,     /* FD, which is at FROM, gets the name TO */
    JOURNAL_REMOVE,   /* FROM */
    JOURNAL_RENAME,   /* FROM to TO */
    JOURNAL_EXCHANGE, /* FROM and TO */
    JOURNAL_MODIFY,   /* FD, which is at FROM */
};

struct journal_name {
    int dir;          /* its directory */
    const char *path; /* from the root, the name included; or NULL */
};

#define JOURNAL_KEEPS_CONTENT UINT64_MAX

struct journal_change {
    enum journal_kind kind;
    struct journal_name from;
    struct journal_name to;
    int fd; /* after JOURNAL_CREATE: the new file, or -1 to look it up */
    mode_t mode;
    uint64_t overwrites_from; /* JOURNAL_MODIFY: the first offset that loses its byte */
    bool is_open;             /* the file that loses its name can still be reached by a handle */
    bool has_no_name;         /* none can be found for FD */
    bool writes_unseen;       /* JOURNAL_MODIFY: until journal_see_writes() */

    /* The writer's own. */
    struct operand {
        struct tracked_file *file;
        int fd;
        struct file_state state;
    } operands[2];
    uint64_t record;
};

/* Call it just before CHANGE, and after a result of 0 call journal_end() just after. For a file
 * that is given as FD, FROM may be left out, and is asked for with -ENOKEY if it is needed. Any
 * other -errno is why a strict journal refuses the change. */
int journal_begin(struct journal_writer *writer, struct journal_change *change);
void journal_end(struct journal_writer *writer, struct journal_change *change, bool was_made);

/* Every change to FD passes journal_begin() again. */
void journal_see_writes(struct journal_writer *writer, int fd);
