/* Opens the files and directories that a change acts on. For change_perform() alone. */
#pragma once

#include "change/change.h"

/* For a rename, also takes the rename lock and describes both names. */
int change_open_operands(struct request *request, struct change *change);
void change_close_operands(struct change *change);
