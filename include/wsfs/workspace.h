/* An admitted source with its compiled rules: all that a mount serves. */
#pragma once

#include "wsfs/admit.h"
#include "wsfs/rules.h"
#include "wsfs/settings.h"

struct workspace {
    const struct settings *settings; /* borrowed */
    struct jail jail;
    char *path; /* the source, resolved */
    struct rules *rules;
    struct strlist warnings;
};

/* Admits SOURCE under the allowlists, probes it unless it is read-only, reads what the presets need
 * from it, and compiles the rules. FLAGS are admit_flags. */
int workspace_open(struct workspace *workspace, const struct settings *settings,
                   const struct declared_path *source, unsigned flags, struct error *error);

void workspace_close(struct workspace *workspace);
