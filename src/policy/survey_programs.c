#include "survey_programs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "survey_paths.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"

#define HOOKS_ORIGIN "preset git: hooks"
#define COMMAND_ORIGIN "preset git: command"

/* What ends a word in the shell. */
#define SEPARATORS " \t\n;&|()<>`"
#define MAX_QUOTING 3

static void close_directory(DIR **stream)
{
    if (*stream)
        closedir(*stream);
}

static int cannot_read(struct survey *survey, const char *path, int failure)
{
    if (failure == -EACCES || survey_is_unreachable(failure))
        return 0;
    return error_errno(survey->error, failure, "cannot read \"%s\"", ESCAPED(path));
}

/* The walk never comes to a directory outside the workspace, but a link there may lead in. */
static int protect_link_targets(struct survey *survey, const char *dir)
{
    AUTO_CLOSE int fd = survey_open(survey, dir, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return cannot_read(survey, dir, fd);
    AUTO(close_directory) DIR *stream = fdopendir(fd);
    if (!stream)
        return cannot_read(survey, dir, -errno);
    fd = -1;

    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry)
            return errno != 0 ? cannot_read(survey, dir, -errno) : 0;
        if ((entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN) || entry->d_name[0] == '.')
            continue;
        int r = survey_protect(survey, dir, entry->d_name, HOOKS_ORIGIN);
        if (r < 0)
            return r;
    }
}

static int protect_directory(struct survey *survey, const char *dir, const char *path)
{
    char resolved[PATH_MAX];
    int r = survey_protect(survey, dir, path, HOOKS_ORIGIN);
    if (r == 0)
        r = survey_resolve(survey, dir, path, NULL, resolved);
    if (r <= 0 || survey_inside(survey, resolved))
        return r < 0 ? r : 0;
    return protect_link_targets(survey, resolved);
}

int survey_protect_hooks(struct survey *survey, const char *dir, const char *path)
{
    /* Husky keeps stubs in "_", which run the scripts beside that directory. */
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    if (length > 2 && memcmp(path + length - 2, "/_", 2) == 0)
        length -= 2;

    AUTO_FREE char *hooks = strndup(path, length);
    return hooks ? protect_directory(survey, dir, hooks) : survey_no_memory(survey);
}

/* Copies the word at *CURSOR to OUT without its quoting, and moves past it. */
static void take_word(const char **cursor, char *out)
{
    const char *at = *cursor;
    for (char quote = '\0'; *at != '\0' && (quote || !strchr(SEPARATORS, *at)); at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else if (!quote && *at == '\\' && at[1] != '\0')
            *out++ = *++at;
        else
            *out++ = *at;
    }
    *out = '\0';
    *cursor = at;
}

/* Returns 1 if PATH, taken from DIR, leads to a regular file. */
static int is_file(struct survey *survey, const char *dir, const char *path)
{
    char resolved[PATH_MAX];
    int r = survey_resolve(survey, dir, path, NULL, resolved);
    if (r <= 0)
        return r;

    struct jail_stat found;
    AUTO_CLOSE int fd = survey_open(survey, resolved, O_PATH);
    r = fd < 0 ? fd : jail_stat(fd, &found);
    return r < 0 ? cannot_read(survey, resolved, r) : S_ISREG(found.st.st_mode);
}

/* A program without a slash is found in PATH. An argument may be a script, if it is a file. */
static int protect_word(struct survey *survey, const char *dir, const char *word, bool is_program)
{
    AUTO_FREE char *path = NULL;
    int r = survey_expand_home(word, &path);
    if (r < 0 || !path)
        return r < 0 ? survey_no_memory(survey) : 0;

    r = is_program ? strchr(path, '/') != NULL : is_file(survey, dir, path);
    return r <= 0 ? r : survey_protect(survey, dir, path, COMMAND_ORIGIN);
}

/* Of "$PWD/tools/x" and its like only the end is known. A script's path mostly starts with the
 * worktree or the home directory, so both are tried. */
static int protect_after_expansion(struct survey *survey, const char *dir, const char *word)
{
    const char *dollar = strrchr(word, '$');
    const char *rest = strchr(dollar ? dollar : word, '/');
    if (!rest)
        return 0;
    AUTO_FREE char *from_home = NULL;
    if (asprintf(&from_home, "~%s", rest) < 0) {
        from_home = NULL;
        return survey_no_memory(survey);
    }
    int r = protect_word(survey, dir, rest + 1, false);
    return r < 0 ? r : protect_word(survey, dir, from_home, false);
}

/* A quoted word may be a command again, as after "sh -c". DEPTH bounds how often. */
static int protect_words(struct survey *survey, const char *dir, const char *command,
                         unsigned depth)
{
    AUTO_FREE char *word = calloc(strlen(command) + 1, 1);
    if (!word)
        return survey_no_memory(survey);

    int r = 0;
    const char *cursor = command;
    for (bool is_first = true; r == 0 && *(cursor += strspn(cursor, SEPARATORS)) != '\0';) {
        bool follows_substitution = cursor > command && strchr(")`", cursor[-1]);
        take_word(&cursor, word);
        r = protect_word(survey, dir, word, depth == 0 && is_first && !strpbrk(word, "=$`"));
        if (r == 0 && (follows_substitution || strchr(word, '$')))
            r = protect_after_expansion(survey, dir, word);
        if (r == 0 && depth < MAX_QUOTING && strpbrk(word, SEPARATORS "\"'"))
            r = protect_words(survey, dir, word, depth + 1);
        is_first = false;
    }
    return r;
}

int survey_protect_command(struct survey *survey, const char *dir, const char *command)
{
    /* Some values, such as gpg.program, are one path and meet no shell. */
    int r = strpbrk(command, SEPARATORS "\"'\\") ? protect_word(survey, dir, command, false) : 0;
    return r < 0 ? r : protect_words(survey, dir, command + (command[0] == '!'), 0);
}
