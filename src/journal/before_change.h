/* The writer's work before a change. The caller holds its lock, which is let go during a long copy.
 */
#pragma once

#include "tracking.h"

/* Finds the operands, saves what they would lose, and records the change. Call after_change()
 * whatever it returns. */
int before_change(struct journal_writer *writer, struct journal_change *change);
