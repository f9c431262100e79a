/* Finds the host's programs. */
#pragma once

/* Searches PATH, or the usual directories where that is unset, as it is for a mount helper.
 * Returns a path that the caller frees, or NULL. */
char *program_find(const char *name);

/* Takes off PATH each entry that is relative, is missing or leads through DIRECTORY, which is a
 * real path. Call it before starting threads. Returns 0 or -errno. */
int program_avoid(const char *directory);
