/* Finds the reused files that are at none of the run's paths. */
#pragma once

#include "undo_steps.h"

int plan_locate_files(struct plan *plan);
