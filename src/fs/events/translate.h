/* Turns one change on the host into orders for the herald. */
#pragma once

#include "notify/host_changes.h"
#include "wsfs/injector_protocol.h"

#define RECENT_CLOSES 256

/* A CLOSE_WRITE that was raised. */
struct raised_close {
    uint64_t stamp; /* of the file and its version */
    int64_t at;
};

/* The worker's end of the line to the herald. */
struct stage {
    struct fs *fs;
    int channel;
    int stop;       /* once readable, nothing more is waited for */
    bool is_broken; /* the herald has gone */
    struct raised_close closes[RECENT_CLOSES];
};

/* Returns whether the worker tells the herald's requests from others'. Unless it does, no other
 * order may be given: it would be carried out on the host. */
bool stage_probe(struct stage *stage);

/* Raises the events that lead from what the mount had at CHANGE's place to what the host has. */
void stage_change(struct stage *stage, const struct change *change);

/* Has the herald let go of the mount. */
void stage_rest(struct stage *stage);
