/* Gives the command the user's user.name and user.email, and nothing else of git's configuration.
 *
 * They arrive in a file that stands in for git's system configuration and includes the real one.
 * GIT_AUTHOR_NAME and its like would override a repository's own values. */
#pragma once

#include "state.h"

/* Adds that file, and the variable that names it. A git that fails only gives a warning. */
int git_identity_pass(struct launch *launch, struct error *error);
