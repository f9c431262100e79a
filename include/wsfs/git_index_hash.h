#pragma once

#include <stddef.h>
#include <stdint.h>

/* A hash of the entries of the git index DATA, without the times and inode numbers that
 * `git status` refreshes. It is 0 only for what is no index. */
uint64_t git_index_hash(const void *data, size_t size);
