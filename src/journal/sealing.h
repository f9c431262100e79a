/* When a run's saved files get their digests, and are shared. BLAKE2b reads about a gigabyte in a
 * second, so large files are left to a process that nobody waits for. */
#pragma once

#include "wsfs/journal_runs.h"

/* A change or the end of a run waits for the digests of about this much. */
#define SEALED_AT_ONCE ((uint64_t)32 << 20)

/* Seals and shares the file NUMBER. Returns the run with which it is now shared, 0, or -errno. */
int sealing_do(const struct journal_run *run, uint32_t number);

/* Has another process do so. NUMBER is 0 for all files that are not sealed. */
void sealing_start(const struct journal_run *run, uint32_t number);

/* At the end of RUN: seals every copy, and SEALED_AT_ONCE of links. Returns whether any are left.
 */
bool sealing_finish(const struct journal_run *run);
