#pragma once
#include "changes.h"
static inline void replay_add(struct fs *fs, const struct change *change)
{
    (void)fs, (void)change;
}
static inline void replay_catch_up(struct fs *fs, struct timespec since)
{
    (void)fs, (void)since;
}
