/* A bounded queue of changes on the host, in which those to one name merge. The caller locks it. */
#pragma once

#include "fs.h"

enum change_kind {
    CHANGE_CREATED = 1 << 0,
    CHANGE_MOVED_IN = 1 << 1, /* perhaps over another file */
    CHANGE_REMOVED = 1 << 2,
    CHANGE_CONTENT = 1 << 3,
    CHANGE_CLOSED = 1 << 4, /* after it was open for writing */
    CHANGE_ATTRIBUTES = 1 << 5,
    CHANGE_DIRECTORY = 1 << 6, /* what was changed is one */
    CHANGE_UNHEARD = 1 << 7,   /* asked for by the daemon itself, and not to be replayed */
};

#define CHANGE_NAME (CHANGE_CREATED | CHANGE_MOVED_IN | CHANGE_REMOVED)

struct change {
    struct link link;
    struct change *next;
    struct place place; /* an empty name stands for the node itself */
    struct place from;  /* where a rename began; has no directory otherwise */
    unsigned kinds;
    int64_t heard_at;
    int64_t applied_at;
    bool is_last_pass;
    char text[];
};

struct changes {
    struct nodes *nodes;
    struct index by_place;
    struct change *first;
    struct change **end;
};

int changes_init(struct changes *changes, struct nodes *nodes);
void changes_free(struct changes *changes);

/* Adds a copy of CHANGE's places and kinds, and returns it. NULL if the queue is full. */
struct change *changes_add(struct changes *changes, const struct change *change);

/* Takes the oldest, or returns NULL. */
struct change *changes_take(struct changes *changes);

void change_free(struct nodes *nodes, struct change *change);
