/* The renames that touch both jails. For change_perform() alone. */
#pragma once

#include "change/change.h"

/* Records a change that has been judged, and applies it. */
typedef int change_step(struct request *request, struct change *change);

/* Carries out the rename CHANGE, which has been judged. A file that goes from one jail to the other
 * is copied, and the held paths below a directory move with it. Each change to a file's name
 * goes through CARRY_OUT. */
int held_rename(struct request *request, struct change *change, change_step *carry_out);
