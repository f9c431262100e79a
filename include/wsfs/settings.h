/* The effective settings, after every layer. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "wsfs/strlist.h"

enum symlink_mode {
    SYMLINKS_DENY,
    SYMLINKS_CONTAINED,
    SYMLINKS_PRESERVE,
};

enum cache_mode {
    CACHE_WATCH,
    CACHE_TIMED,
    CACHE_NONE,
};

#define ID_UNSET ((id_t)-1)

struct settings {
    bool read_only;
    enum symlink_mode symlinks;
    struct strlist link_targets; /* absolute and normalised */
    id_t uid;                    /* or ID_UNSET */
    id_t gid;                    /* or ID_UNSET */
    bool allow_setid;
    bool allow_devices;
    bool submounts;
    enum cache_mode cache;
    bool passthrough;
    bool forward_events;
    char *audit; /* absolute, or NULL */
};
