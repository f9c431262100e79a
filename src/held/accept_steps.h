/* Fills an accept_plan. Both return 0 or -errno. */
#pragma once

#include "wsfs/accept_plan.h"

#define CANNOT_ACCEPT "cannot accept \"%s\": "

int accept_plan_add_change(struct accept_plan *plan, const struct held_change *change);

/* Adds a step of the latest change. HOST is the file that the host has at PATH, or -1. */
int accept_plan_add_step(struct accept_plan *plan, const char *path, int host, bool removes);
