/* Picks the command. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/cli.h"
#include "wsfs/held_migrate.h"

/* Whether a command yields to a source of the same name, which earlier versions would mount. */
enum yielding {
    NEVER,
    OUTSIDE, /* not for a mountpoint in the workspace: a run can make both "undo" and "3" there */
    ALWAYS,
};

static const struct command {
    const char *name; /* NULL for the default, which comes last */
    int (*run)(int argc, char **argv);
    const char *summary;
    enum yielding yields;
} commands[] = {
    {"run", command_run, "mount a source, run a command on it in a container, and clean up", NEVER},
    {"log", command_log, "list the runs that are recorded for a workspace", ALWAYS},
    {"diff", command_diff, "show what a run changed", OUTSIDE},
    {"undo", command_undo, "take a run back", OUTSIDE},
    {"mark", command_mark, "under a live mount, end one run and start the next", OUTSIDE},
    {"held", command_held, "review, accept or discard what --hold has held", OUTSIDE},
    {"prune", command_prune, "show and free what wsfs stores", OUTSIDE},
    {"check", command_check, "validate a source and its policy, and explain verdicts", NEVER},
    {"status", command_status, "list the mounts, and what each enforces and has denied", NEVER},
    {"reload", command_reload, "take the present policy and program, under running containers",
     NEVER},
    {"unmount", command_unmount, "unmount and stop the daemon, cutting off running containers",
     NEVER},
    {"doctor", command_doctor, "check what this host lacks, and print the fix", NEVER},
    {NULL, command_mount, NULL, NEVER},
};

static void list_commands(void)
{
    puts("\nOther commands, each with its own --help:");
    for (size_t i = 0; i < ARRAY_SIZE(commands) && commands[i].name; i++)
        printf("  wsfs %-9s %s\n", commands[i].name, commands[i].summary);
}

static int dispatch(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < ARRAY_SIZE(commands) && commands[i].name; i++)
        if (strcmp(first, commands[i].name) == 0 &&
            !(commands[i].yields != NEVER &&
              command_is_mount(argc, argv, commands[i].yields == OUTSIDE)))
            return commands[i].run(argc - 1, argv + 1);

    int status = commands[ARRAY_SIZE(commands) - 1].run(argc, argv);
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0)
        list_commands();
    return status;
}

int main(int argc, char **argv)
{
    store_set_migrator(held_migrate);
    int status = dispatch(argc, argv);

    /* A report that was cut short must not pass for a whole one. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        struct error error;
        error_format_errno(&error, negative_errno(), "cannot write to standard output");
        return cli_fail(&error);
    }
    return status;
}
