/* wsfs diff --json */
#pragma once

#include "stored.h"
#include "wsfs/run_content.h"

/* GIT is the git_summary(). Returns 0 or -ENOMEM. */
int diff_print_json(const struct selection *selection, const struct run_contents *contents,
                    const json_t *git);

/* "file", "directory", "symlink" ... */
const char *file_type_name(uint32_t mode);
