/* Lists the directories that the survey has queued. */
#pragma once

#include "survey_context.h"

struct survey_entry {
    const char *dir; /* absolute */
    const char *name;
    unsigned char type; /* DT_DIR, DT_LNK, DT_REG, ... */
    const struct rule_state *state;
    const struct rule_state *dir_state;
};

/* Must add no rule: that would invalidate the states. */
typedef int survey_visitor(struct survey *survey, const struct survey_entry *entry, void *context);

/* Takes a directory from the pending ones and visits its entries. The caller frees *DIR. */
int survey_next_directory(struct survey *survey, char **dir, survey_visitor *visit, void *context);
