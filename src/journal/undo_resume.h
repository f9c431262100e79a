/* Lets an undo go on from where earlier attempts at the same run were interrupted. */
#pragma once

#include "undo_steps.h"

int plan_find_interrupted(struct plan *plan);

/* Whether PRESENT is as the latest such attempt left it. */
bool plan_is_left_by_interrupted(const struct plan *plan, const struct present *present);
