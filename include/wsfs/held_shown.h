/* Remembers which version of each held change its user has been shown. */
#pragma once

#include "wsfs/held_store.h"

enum held_shown {
    SHOWN_NEVER,
    SHOWN_AS_IT_IS,
    SHOWN_OTHERWISE,
};

/* Call it before CHANGE is read to be shown, so that a change meanwhile counts as a later one. */
void held_shown_remember(const struct held_store *held, const struct held_change *change);

/* Returns an enum held_shown, or -errno. */
int held_shown_check(const struct held_store *held, const struct held_change *change);

void held_shown_forget(const struct held_store *held, const struct held_change *change);
