/* Standard output for a long report: through a pager, and in colour, if it is a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct output {
    bool is_terminal;
    bool has_colour;
    pid_t pager; /* or 0 */
};

/* Until output_end(), stdout may lead to $PAGER. Once that has quit, stdout has an error. */
struct output output_begin(void);

/* Waits for the pager. */
void output_end(struct output *output);

enum colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_CYAN
};

/* The sequence that starts COLOUR, or "". COLOUR_NONE ends one. */
const char *output_colour(const struct output *output, enum colour colour);

/* Prints all SIZE untrusted bytes, with each control character but the tab escaped. */
void output_escaped(const char *text, size_t size);

/* Prints an untrusted path, whole and escaped. The root is ".". */
void output_path(const char *path);
