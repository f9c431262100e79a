/* Reads a workspace once, before it is served, for the rules that no pattern can give: where
 * symlinks lead, and what repositories declare. It only ever adds rules. */
#pragma once

#include "wsfs/error.h"
#include "wsfs/workspace_state.h"

/* Adds the rules and the warnings that follow from what the workspace holds. */
int survey_workspace(struct workspace *workspace, unsigned presets, unsigned flags,
                     struct error *error);
