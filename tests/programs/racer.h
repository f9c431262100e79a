/* Shared by the two halves of racer. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* What an operation met. Each is counted, as is each -errno. */
enum outcome {
    DONE,
    MET_FILE,
    MET_FIFO,
    MET_CANARY,
    OUTCOMES
};

struct attempt {
    const char *path;   /* a file, unless the race has put something else there */
    const char *other;  /* a name that may be made, replaced and removed */
    const char *target; /* for a new symlink */
    ino_t canary;
    bool tidy; /* put everything back, so that the next attempt finds PATH and no OTHER */
};

/* Both return an outcome or -errno. DICE picks the operation. */
int attempt_to_read(const struct attempt *attempt);
int attempt_any(const struct attempt *attempt, unsigned dice);
