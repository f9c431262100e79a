/* Protects the files in the workspace that git's configuration has the host run. */
#pragma once

#include "survey_context.h"

/* Protects the directory of hooks PATH, taken from DIR, and what the links in it lead to. */
int survey_protect_hooks(struct survey *survey, const char *dir, const char *path);

/* Protects the files that the shell's COMMAND names when it runs in DIR. */
int survey_protect_command(struct survey *survey, const char *dir, const char *command);
