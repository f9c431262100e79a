/* What the worker asks of the herald, the process that raises inotify events for host changes.
 *
 * The kernel raises them only for operations made on the mount. So the worker has the herald make
 * one for each change, knows the requests by its process id, and answers them without acting. */
#pragma once

#include <stdint.h>

enum herald_action {
    HERALD_PROBE, /* only look the path up */
    HERALD_CREATE,
    HERALD_REMOVE,
    HERALD_RENAME,
    HERALD_MODIFY,
    HERALD_CLOSE_WRITE,
    HERALD_ATTRIBUTES,
    HERALD_REST, /* let go of the mount. The only order that gets no answer */
};

#define HERALD_PATH_BYTES 4096

/* One datagram from the worker. The herald answers with an int32_t: 0 or -errno. */
struct herald_order {
    uint32_t action;
    uint32_t type; /* the S_IFMT bits of the file */
    char path[HERALD_PATH_BYTES];
    char from[HERALD_PATH_BYTES]; /* of a rename */
};
