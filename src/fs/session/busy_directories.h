/* Counts the requests in directories of dependencies or build output, for `wsfs run` to suggest
 * --scratch. */
#pragma once

#include "fs.h"

/* Takes the node of each request that names one. Only one call in many looks at its path. */
void busy_directories_sample(struct fs *fs, uint64_t node);
