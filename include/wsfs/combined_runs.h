/* One run or several, as one change: each path from before the first of them to after the last. */
#pragma once

#include "wsfs/journal_changes.h"

struct member_run {
    struct journal_run run;
    struct change_list changes; /* empty if it is the only one: the combination has them */
};

/* Zeroed, it has no run. It refers to its own fields, so it cannot be copied. */
struct combined_runs {
    struct run_sources sources;
    struct member_run *members; /* by ascending number */
    size_t count;
    struct journal_run *run; /* the last member's. All saved content is read through it */
    struct change_list changes;
    struct content_source *table; /* what a state's SOURCE stands for */
    size_t table_count;
};

/* Opens the COUNT runs in IDS, which ascend. Call combined_runs_close() whatever it returns. */
int combined_runs_open(struct combined_runs *out, const struct journal *journal,
                       const unsigned *ids, size_t count, struct error *error);
void combined_runs_close(struct combined_runs *runs);

bool combined_runs_have(const struct combined_runs *runs, unsigned id);

/* The changes that member AT has made by itself. */
const struct change_list *combined_member_changes(const struct combined_runs *runs, size_t at);

/* The first member that has some change missing, or NULL. */
const struct journal_run *combined_runs_incomplete(const struct combined_runs *runs);

/* Their numbers, with spaces between. The caller frees it. NULL without memory. */
char *combined_runs_numbers(const struct combined_runs *runs);

/* The same as a JSON list. */
json_t *combined_runs_list(const struct combined_runs *runs);
