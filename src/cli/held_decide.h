/* "wsfs held accept" and "wsfs held discard". Each is a run of the journal. */
#pragma once

#include "wsfs/held_store.h"

struct held_decision {
    const struct held_store *held; /* the caller has taken it */
    const struct journal *journal;
    const struct held_changes *changes;
    char **command; /* describes the run */
    bool as_json;
    bool force;
};

int held_accept_all(const struct held_decision *decision, struct error *error);
int held_discard_all(const struct held_decision *decision, struct error *error);
