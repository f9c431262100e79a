/* Finds where the rules promise less than they seem to. */
#pragma once

#include "git_index.h"
#include "survey_context.h"

/* Warns of rules that will not do what they seem to. */
int survey_check_settings(struct survey *survey);

/* Warns if the FILE that the repository at WORKTREE tracks is hidden. */
int survey_check_tracked(struct survey *survey, const char *worktree, const struct git_entry *file);

/* Says how many such files were not named. */
int survey_count_tracked(struct survey *survey);

/* Warns of each ruled file that has other names. */
int survey_check_hard_links(struct survey *survey);
