#include "git_config.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"

struct scanner {
    const char *at;
    const char *end;
    char *key;  /* the section and a dot, then the latest name */
    char *name; /* where that name starts */
    char *value;
};

/* Takes one character. CRLF, and the end of the text, count as a newline. */
static int next(struct scanner *scanner)
{
    if (scanner->end - scanner->at >= 2 && memcmp(scanner->at, "\r\n", 2) == 0)
        scanner->at++;
    return scanner->at < scanner->end ? (unsigned char)*scanner->at++ : '\n';
}

static bool is_blank(int c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static int skip_blanks(struct scanner *scanner, int c)
{
    while (is_blank(c))
        c = next(scanner);
    return c;
}

static void skip_line(struct scanner *scanner)
{
    while (next(scanner) != '\n')
        continue;
}

/* Copies a name that starts with C to the end of the key. Returns the character after it. */
static int take_name(struct scanner *scanner, int c, char *out)
{
    for (; isalnum(c) || c == '-'; c = next(scanner))
        *out++ = (char)tolower(c);
    *out = '\0';
    return c;
}

static bool skip_subsection(struct scanner *scanner)
{
    for (int c; (c = next(scanner)) != '"';)
        if (c == '\n' || (c == '\\' && next(scanner) == '\n'))
            return false;
    return true;
}

/* Reads what follows a "[". */
static bool take_section(struct scanner *scanner)
{
    int c = take_name(scanner, next(scanner), scanner->key);
    scanner->name = stpcpy(strchr(scanner->key, '\0'), ".");
    while (c == '.')
        c = take_name(scanner, next(scanner), scanner->name);
    if (!is_blank(c))
        return c == ']';
    return skip_blanks(scanner, c) == '"' && skip_subsection(scanner) && next(scanner) == ']';
}

/* Reads what follows a "=". */
static bool take_value(struct scanner *scanner)
{
    static const char letters[] = "tbn\\\"";
    static const char meanings[] = "\t\b\n\\\"";

    char *out = scanner->value;
    char *kept = out; /* unquoted blanks count only if something follows them */
    bool quoted = false;
    for (int c; (c = next(scanner)) != '\n';) {
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(scanner);
            break;
        }
        if (!quoted && is_blank(c)) {
            if (out > scanner->value)
                *out++ = (char)c;
            continue;
        }
        if (c == '"') {
            quoted = !quoted;
        } else if (c != '\\') {
            *out++ = (char)c;
        } else if ((c = next(scanner)) != '\n') {
            const char *letter = memchr(letters, c, sizeof letters - 1);
            if (!letter)
                return false;
            *out++ = meanings[letter - letters];
        }
        kept = out;
    }
    *kept = '\0';
    return !quoted;
}

static bool take_variable(struct scanner *scanner, int first)
{
    int c = skip_blanks(scanner, take_name(scanner, first, scanner->name));
    scanner->value[0] = '\0';
    return c == '\n' || (c == '=' && take_value(scanner));
}

int git_config_visit(const char *data, size_t size, git_config_visitor *visit, void *context)
{
    AUTO_FREE char *key = malloc(size + 2);
    AUTO_FREE char *value = malloc(size + 1);
    if (!key || !value)
        return -ENOMEM;

    struct scanner scanner = {data, data + size, key, key, value};
    if (size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0)
        scanner.at += 3;

    int r = 0;
    while (r == 0 && scanner.at < scanner.end) {
        int c = skip_blanks(&scanner, next(&scanner));
        if (c == '#' || c == ';')
            skip_line(&scanner);
        else if (c == '[')
            r = take_section(&scanner) ? 0 : -EBADMSG;
        else if (c != '\n')
            r = isalpha(c) && take_variable(&scanner, c) ? visit(context, key, value) : -EBADMSG;
    }
    return r;
}
