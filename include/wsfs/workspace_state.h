/* An admitted source with its compiled rules: all that a mount serves. */
#pragma once

#include "wsfs/jail.h"
#include "wsfs/rules.h"
#include "wsfs/settings.h"

struct workspace {
    const struct settings *settings; /* borrowed */
    struct jail jail;
    char *path; /* the source, resolved */
    struct rules *rules;
    struct strlist mountpoints;     /* pinned paths where an engine will mount something else */
    struct strlist git_directories; /* those that the git preset guards, from the root */
    struct strlist warnings;        /* safe to print */
};
