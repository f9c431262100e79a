/* The line of a run's summary about what is held. */
#pragma once

#include "wsfs/jail.h"
#include "wsfs/strlist.h"

/* Adds to NOTES a sentence that counts and names the changes held for WORKSPACE, if there are any.
 * It is safe to print. */
void held_summarise(const struct jail *workspace, const char *path, struct strlist *notes);
