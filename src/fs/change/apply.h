/* The system calls that change the workspace. For change_perform() alone. */
#pragma once

#include "change/change.h"

int change_apply(const struct request *request, struct change *change);
