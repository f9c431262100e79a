#include "git_identity.h"

#include <stdio.h>
#include <string.h>

#include "engine.h"
#include "extra_files.h"
#include "text.h"
#include "wsfs/cleanup.h"
#include "wsfs/program.h"

#define SYSTEM_FILE "/etc/gitconfig"

/* Every engine makes /dev afresh, so no link in an image and no mount of the user's is in the way.
 */
#define DESTINATION "/dev/wsfs-gitconfig"

#define MAX_ANSWER_SIZE ((size_t)64 << 10)

static void print_setting(FILE *file, const char *name, const char *value)
{
    (void)fprintf(file, "\t%s = \"", name);
    for (; *value != '\0'; value++) {
        if (strchr("\"\\\n", *value))
            (void)fputc('\\', file);
        (void)fputc(*value == '\n' ? 'n' : *value, file);
    }
    (void)fputs("\"\n", file);
}

/* Git names the repository's own files by relative paths. The command can read those itself. */
static bool is_in_repository(const char *origin)
{
    return strncmp(origin, "file:", strlen("file:")) == 0 && origin[strlen("file:")] != '/';
}

/* ANSWER holds "ORIGIN\0KEY\nVALUE\0" for each value. The last one of a key counts. */
static const char *find_value(const struct tool_output *answer, const char *key)
{
    const char *value = NULL;
    const char *end = answer->data + answer->size;
    for (const char *origin = answer->data; origin < end;) {
        const char *setting = origin + strlen(origin) + 1;
        if (setting >= end)
            break;
        if (!is_in_repository(origin) && strncmp(setting, key, strlen(key)) == 0)
            value = setting + strlen(key);
        origin = setting + strlen(setting) + 1;
    }
    return value;
}

/* Asks in DIRECTORY, which decides each includeIf. Finding no value is no failure. */
static int ask_git(const struct launch *launch, const char *git, const char *directory,
                   struct tool_output *answer, struct error *error)
{
    struct tool tool = engine_tool(launch);
    tool.program = git;
    tool.limit = MAX_ANSWER_SIZE;
    tool.cancel = launch->monitor->signals;
    int r = tool_run(&tool,
                     WORDS("-C", directory, "config", "--null", "--show-origin", "--get-regexp",
                           "^user\\.(name|email)$"),
                     answer, error);
    if (r < 0)
        return r;
    return r > 1 ? -EIO : 0;
}

/* A user who supplies git's configuration has chosen what it holds. */
static bool is_configured_by_user(const struct launch *launch)
{
    const struct strlist *variables = &launch->request->environment;
    for (const char *const *name = WORDS("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"); *name; name++)
        for (size_t i = 0; i < variables->count; i++)
            if (strncmp(variables->items[i], *name, strlen(*name)) == 0)
                return true;
    for (size_t i = 1; i < launch->count; i++)
        if (container_paths_overlap(launch->shares[i].destination, SYSTEM_FILE))
            return true;
    return false;
}

/* Without a container git reads the user's files, but an includeIf on the source's path does not
 * match the mountpoint. Only then must the global file be replaced, to outrank it. */
static bool depends_on_directory(const struct launch *launch, const char *git,
                                 const struct tool_output *answer)
{
    AUTO(tool_output_free) struct tool_output elsewhere = {0};
    struct error ignored;
    if (ask_git(launch, git, "/", &elsewhere, &ignored) < 0)
        return false;
    for (const char *const *key = WORDS("user.name\n", "user.email\n"); *key; key++) {
        const char *here = find_value(answer, *key);
        const char *there = find_value(&elsewhere, *key);
        if (here && (!there || strcmp(here, there) != 0))
            return true;
    }
    return false;
}

static void print_global_files(FILE *file)
{
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    const char *base = getenv("XDG_CONFIG_HOME");
    AUTO_FREE char *xdg = text_format("%s/git/config", base && *base ? base : "~/.config");
    if (!chosen && xdg)
        print_setting(file, "path", xdg);
    print_setting(file, "path", chosen ? chosen : "~/.gitconfig");
}

static int add_file(struct launch *launch, const char *name, const char *email, bool is_global)
{
    AUTO_FREE char *content = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&content, &size);
    if (!file)
        return -ENOMEM;
    (void)fputs("[include]\n", file);
    if (is_global)
        print_global_files(file);
    else
        print_setting(file, "path", SYSTEM_FILE);
    (void)fputs("[user]\n", file);
    if (name)
        print_setting(file, "name", name);
    if (email)
        print_setting(file, "email", email);

    const struct extra_file *added =
        fclose(file) == 0 ? extra_files_add(launch, DESTINATION, content) : NULL;
    if (!added)
        return -ENOMEM;
    return strlist_addf(&launch->variables, "GIT_CONFIG_%s=%s", is_global ? "GLOBAL" : "SYSTEM",
                        launch->engine->confines ? added->destination : added->path);
}

int git_identity_pass(struct launch *launch, struct error *error)
{
    AUTO_FREE char *git = program_find("git");
    if (!git || is_configured_by_user(launch))
        return 0;

    AUTO(tool_output_free) struct tool_output answer = {0};
    int r = ask_git(launch, git, launch->source, &answer, error);
    if (r == -ECANCELED)
        return r;
    if (r == 0 && answer.size > 0 && launch->engine->takes_image && strchr(launch->directory, ':'))
        r = error_set(error, EINVAL, "--volume cannot take the colon in XDG_RUNTIME_DIR");
    if (r < 0) {
        (void)strlist_addf(launch->notes, "warning: your git identity is not passed on: %s",
                           error->text);
        return 0;
    }

    const char *name = find_value(&answer, "user.name\n");
    const char *email = find_value(&answer, "user.email\n");
    bool keeps_home = !launch->engine->confines && !launch->request->home;
    if ((!name && !email) || (keeps_home && !depends_on_directory(launch, git, &answer)))
        return 0;
    return add_file(launch, name, email, keeps_home) < 0 ? out_of_memory(error) : 0;
}
