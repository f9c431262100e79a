/* Decides what a request does when the host has moved or replaced something on its path: answer
 * ESTALE, so that the kernel walks the path again, or follow the move.
 *
 * A second walk finds what the names mean now, so it is right for a caller who named a path. A
 * caller whose working directory was moved gets none, or meets the same directory again, and must
 * follow it. The request's walk_state tells these apart. It starts as WALK_FIRST for an operation
 * that always takes a path, and as WALK_NONE for the others. Only this module changes it:
 *
 *   State          Event                                          Then
 *   NONE           a lookup begins                                LOOKUP, or REVALIDATE
 *   NONE           a change begins that must have come by a path  FIRST
 *   FIRST          a directory on the path has just moved         ESTALE
 *   FIRST          the same, and it caused the last ESTALE        SECOND
 *   FIRST          a directory is not where the table has it      ESTALE
 *   LOOKUP         the same, and its successor has the name       ESTALE
 *   FIRST, SECOND  the same, after ESTALE for it                  a search, and SECOND
 *   the others     the same, in any other case                    a search, and NONE
 *   REVALIDATE     that search fails; the successor has the name  ESTALE
 *   FIRST, SECOND  the file has just lost another of its names    ESTALE, once
 *
 * The kernel does not mark a second walk, so estale_retry.h remembers each thread's last ESTALE. */
#pragma once

#include "fs.h"
#include "table/node_paths.h"

static inline bool walk_is_by_path(const struct request *request)
{
    return request->walk.state == WALK_FIRST || request->walk.state == WALK_SECOND;
}

/* KNOWN is the node that the table has under NAME, or NULL. Both are borrowed. */
void walk_begin_lookup(struct request *request, const char *name, struct node *known);

/* For a change to NODE that came without a handle, by a path or by a descriptor. */
void walk_begin_change(struct request *request, const struct node *node, bool truncates);

/* The rest return 0 to go on, or what to answer. */

/* Call before following a path on which MOVE happened. */
int walk_check_move(struct request *request, const struct recent_move *move);

/* Has the table follow the directory MOVED, which is NODE or lies above it. */
int walk_follow_dir(struct request *request, struct node *node, struct node *moved);

/* Call between opening NODE and using it. If the host has taken a name from the file and left it
 * another, the caller may have come by the lost one. */
int walk_confirm_name(const struct request *request, struct node *node);
