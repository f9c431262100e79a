#include "pattern.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/escape.h"

/* Tests BYTE against the "[:name:]" at *CURSOR and moves past it. Returns 1, 0, or -1 if unknown.
 */
static int match_class(const char **cursor, unsigned char byte, bool folded)
{
    static const struct {
        const char *name;
        int (*test)(int);
    } classes[] = {
        {"[:alnum:]", isalnum}, {"[:alpha:]", isalpha}, {"[:blank:]", isblank},
        {"[:cntrl:]", iscntrl}, {"[:digit:]", isdigit}, {"[:graph:]", isgraph},
        {"[:lower:]", islower}, {"[:print:]", isprint}, {"[:punct:]", ispunct},
        {"[:space:]", isspace}, {"[:upper:]", isupper}, {"[:xdigit:]", isxdigit},
    };
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
        size_t length = strlen(classes[i].name);
        if (strncmp(*cursor, classes[i].name, length) == 0) {
            *cursor += length;
            return classes[i].test(byte) || (folded && classes[i].test(toupper(byte)));
        }
    }
    return -1;
}

/* Takes one byte, which may be escaped. Returns 0 at the end of the component. */
static unsigned char take_byte(const char **cursor)
{
    *cursor += **cursor == '\\';
    return **cursor == '\0' || **cursor == '/' ? 0 : (unsigned char)*(*cursor)++;
}

/* Tests BYTE against the "[...]" at *CURSOR and moves past it. Returns 1, 0, or -1 if malformed. */
static int match_bracket(const char **cursor, unsigned char byte, bool folded)
{
    const char *at = *cursor + 1;
    bool negated = *at == '!' || *at == '^';
    at += negated;

    bool found = false;
    do {
        if (at[0] == '[' && at[1] == ':') {
            int r = match_class(&at, byte, folded);
            if (r < 0)
                return r;
            found |= r;
            continue;
        }
        unsigned char low = take_byte(&at);
        unsigned char high = low;
        if (at[0] == '-' && at[1] != ']') {
            at++;
            high = take_byte(&at);
        }
        if (low == 0 || high == 0)
            return -1;
        found |= byte == low || (byte > low && byte <= high);
    } while (*at != ']');

    *cursor = at + 1;
    return found != negated;
}

static bool match_byte(const char **cursor, unsigned char byte, bool folded)
{
    if (**cursor == '[')
        return match_bracket(cursor, byte, folded) > 0;
    if (**cursor == '?')
        return *(*cursor)++;
    return take_byte(cursor) == byte;
}

bool glob_match(const char *glob, const char *name, bool folded)
{
    /* Only the latest star is ever retried: an earlier one could add nothing. */
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*name != '\0') {
        if (*glob == '*') {
            after_star = ++glob;
            retry = name;
        } else if (match_byte(&glob, (unsigned char)*name, folded)) {
            name++;
        } else if (after_star) {
            glob = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

bool glob_make_literal(char *glob)
{
    for (const char *at = glob; *at != '\0'; take_byte(&at))
        if (strchr("*?[", *at))
            return false;

    char *out = glob;
    for (const char *at = glob; *at != '\0';)
        *out++ = (char)take_byte(&at);
    *out = '\0';
    return true;
}

/* Checks the component at *CURSOR and moves to its end. Returns what is wrong, or NULL. */
static const char *check_component(const char **cursor)
{
    const char *at = *cursor;
    size_t length = strcspn(at, "/");
    if (length <= 2 && strspn(at, ".") == length)
        return "has an empty, \".\" or \"..\" component\n"
               "Write it from the workspace root, such as /docs/*.md.";

    for (const char *end = at + length; at < end;) {
        if (*at == '{' && at[strcspn(at, ",}")] == ',' && strchr(at, '}'))
            return "has braces, which do not expand\n"
                   "Write one pattern for each choice, or \\{ for a real brace.";
        if (*at == '\\' && (isalnum((unsigned char)at[1]) || at + 1 == end))
            return "has a backslash that escapes nothing\n"
                   "Separate directories with /, and write \\\\ for a real backslash.";
        if (*at != '[')
            take_byte(&at);
        else if (match_bracket(&at, 0, false) < 0)
            return "has a malformed [...]\nClose it, or write \\[ for a real bracket.";
    }
    *cursor = at;
    return NULL;
}

static const char *check_body(const struct pattern *pattern)
{
    const char *at = pattern->body;
    if (*at == '\0')
        return "names nothing\nUse * for everything in the workspace.";
    const char *fault = check_component(&at);
    while (!fault && *at++ == '/')
        fault = check_component(&at);
    return fault;
}

/* The length of TEXT without the unescaped spaces at its end. */
static size_t trimmed_length(const char *text)
{
    size_t length = 0;
    for (size_t i = 0; text[i] != '\0'; i++) {
        bool escapes = text[i] == '\\' && text[i + 1] != '\0';
        i += escapes;
        if (escapes || text[i] != ' ')
            length = i + 1;
    }
    return length;
}

int pattern_parse(const char *text, struct pattern *out, struct error *error)
{
    out->negated = text[0] == '!';
    const char *start = text + out->negated;
    size_t length = trimmed_length(start);
    if (length >= sizeof out->body)
        return error_set(error, ENAMETOOLONG, "a pattern is longer than %d bytes", PATH_MAX - 1);

    out->directories_only = length > 0 && start[length - 1] == '/';
    length -= out->directories_only;
    out->anchored = memchr(start, '/', length) != NULL;
    size_t skipped = length > 0 && start[0] == '/';
    *(char *)mempcpy(out->body, start + skipped, length - skipped) = '\0';

    const char *fault = check_body(out);
    if (strncmp(start, "~/", 2) == 0)
        fault = "starts in the home directory\nWrite it from the workspace root, such as /.ssh/.";
    else if (start[0] == ' ')
        fault = "starts with a space\nRemove it, or put a backslash before it.";
    return fault ? error_set(error, EINVAL, "pattern \"%s\" %s", ESCAPED(text), fault) : 0;
}
