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
    bool has_value;
    bool keeps_subsections;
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
        *out++ = (char)(scanner->keeps_subsections ? c : tolower(c));
    *out = '\0';
    return c;
}

/* The key has a subsection up to END. */
static void end_subsection(struct scanner *scanner, char *end)
{
    if (scanner->keeps_subsections)
        scanner->name = stpcpy(end, ".");
}

static bool take_subsection(struct scanner *scanner)
{
    char *out = scanner->name;
    for (int c; (c = next(scanner)) != '"'; *out++ = (char)c)
        if (c == '\n' || (c == '\\' && (c = next(scanner)) == '\n'))
            return false;
    end_subsection(scanner, out);
    return true;
}

/* Reads what follows a "[". */
static bool take_section(struct scanner *scanner)
{
    int c = take_name(scanner, next(scanner), scanner->key);
    scanner->name = stpcpy(strchr(scanner->key, '\0'), ".");
    while (c == '.') {
        c = take_name(scanner, next(scanner), scanner->name);
        end_subsection(scanner, strchr(scanner->name, '\0'));
    }
    if (!is_blank(c))
        return c == ']';
    return skip_blanks(scanner, c) == '"' && take_subsection(scanner) && next(scanner) == ']';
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
    scanner->has_value = c == '=';
    return c == '\n' || (c == '=' && take_value(scanner));
}

static const char *value_of(const struct scanner *scanner)
{
    return scanner->has_value || !scanner->keeps_subsections ? scanner->value : NULL;
}

static int scan(const char *data, size_t size, bool keeps_subsections, git_config_visitor *visit,
                void *context)
{
    AUTO_FREE char *key = malloc(size + 2);
    AUTO_FREE char *value = malloc(size + 1);
    if (!key || !value)
        return -ENOMEM;

    struct scanner scanner = {data, data + size, key, key, value, false, keeps_subsections};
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
            r = isalpha(c) && take_variable(&scanner, c) ? visit(context, key, value_of(&scanner))
                                                         : -EBADMSG;
    }
    return r;
}

int git_config_visit(const char *data, size_t size, git_config_visitor *visit, void *context)
{
    return scan(data, size, false, visit, context);
}

int git_config_visit_whole(const char *data, size_t size, git_config_visitor *visit, void *context)
{
    return scan(data, size, true, visit, context);
}
