/* Finds the host's programs. */
#pragma once

/* Searches PATH, or the usual directories where that is unset, as it is for a mount helper.
 * Returns a path that the caller frees, or NULL. */
char *program_find(const char *name);
