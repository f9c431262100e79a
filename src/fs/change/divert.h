/* Only with --hold: sends a change that only a preset would refuse to the store. For
 * change_perform() alone. */
#pragma once

#include "change/change.h"

/* Decides in which jail each of the change's operands lies, and copies there what must be. Returns
 * 0 to go on, 1 if nothing is left to do, or -errno. */
int change_divert(struct request *request, struct change *change);

/* Call it once the change has been made. */
void change_report_held(const struct request *request, const struct change *change);
