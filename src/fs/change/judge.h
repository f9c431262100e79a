/* Decides whether a change may be made, and reports each refusal. For change_perform() alone. */
#pragma once

#include "change/change.h"

/* What can be told from the names and the table. */
int change_judge_names(const struct request *request, struct change *change);

/* What needs the files themselves, once they are open. A rename is judged here. */
int change_judge_files(const struct request *request, struct change *change);
