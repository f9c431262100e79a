/* Carries the files that git's settings name: the ignore file, the attributes and the template. */
#pragma once

#include "state.h"

struct git_named_file {
    const char *key;  /* as "git config --list" prints it */
    const char *name; /* of git's default in the user's configuration directory */
    bool has_default;
    const char *value; /* or NULL if the key is not set */
    bool is_untrusted; /* a command could have written VALUE */
};

/* Makes FILE readable inside, and stores the value that names it there in *OUT, which the caller
 * frees. That is NULL if there is no such file, or after a warning. Returns 0 or -ENOMEM. */
int git_named_file_carry(struct launch *launch, const struct git_named_file *file, char **out);

/* For a file that the repository names, which git inside looks for itself: only adds the warning.
 */
int git_named_file_check(struct launch *launch, const struct git_named_file *file);
