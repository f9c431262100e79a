/* wsfs SOURCE MOUNTPOINT, which is also how mount.fuse3 calls it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "mount_start.h"
#include "stored.h"
#include "wsfs/attach.h"
#include "wsfs/cleanup.h"
#include "wsfs/cli.h"

struct mount_options {
    struct daemon_config config;
    struct strlist kernel_options;
    bool foreground;
    bool remount;
};

/* What mount(8) and mount.fuse3 pass on that asks nothing of us. "dev" and "suid" are here because
 * mount.fuse3 adds them by itself. One that ends in "=" or "-" is a prefix. */
static const char *const ignored_options[] = {
    "rw",         "dev",          "suid",
    "exec",       "async",        "atime",
    "diratime",   "norelatime",   "nostrictatime",
    "nolazytime", "symfollow",    "defaults",
    "auto",       "noauto",       "nofail",
    "_netdev",    "user",         "users",
    "nouser",     "owner",        "group",
    "user=",      "comment=",     "x-",
    "X-",         "subtype=wsfs", "default_permissions",
};

static bool is_ignored(const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(ignored_options); i++) {
        const char *known = ignored_options[i];
        size_t length = strlen(known);
        if (strncmp(word, known, length) == 0 &&
            (word[length] == '\0' || strchr("=-", known[length - 1])))
            return true;
    }
    return false;
}

static int take_mount_option(void *context, const char *word, struct error *error)
{
    struct mount_options *options = context;

    if (strcmp(word, "allow_other") == 0)
        options->config.allow_other = true;
    else if (strcmp(word, "remount") == 0)
        options->remount = true;
    else if (!attach_is_kernel_option(word))
        return is_ignored(word) || options->remount;
    else if (strlist_add(&options->kernel_options, word) < 0)
        return error_errno(error, ENOMEM, "cannot read the options");
    return 1;
}

static int mount_source(const struct cli_arguments *arguments, struct mount_options *options)
{
    if (options->remount) {
        struct error error;
        error_format(&error, ENOTSUP,
                     "cannot remount: a mount keeps the settings that it started with\n"
                     "Unmount it and mount it again, or restart its unit.");
        return cli_fail(&error);
    }

    struct declared_path source = {
        .role = "source", .path = arguments->operands.items[0], .origin = "command line"};
    options->config.mountpoint = arguments->operands.items[1];
    options->config.kernel_options = &options->kernel_options;
    return mount_start(&arguments->settings, &source, &options->config, options->foreground);
}

/* With IS_TRIAL it only scans, and prints nothing. */
static int parse(struct mount_options *options, int argc, char **argv, bool is_trial,
                 struct cli_arguments *out)
{
    const struct cli_option own[] = {
        {.name = "foreground",
         .letter = 'f',
         .help = "stay in the foreground, and log to stderr",
         .flag = &options->foreground},
        {.name = "debug",
         .letter = 'd',
         .help = "also trace each request; implies -f",
         .flag = &options->config.debug},
        {0},
    };
    const struct cli_command command = {
        .name = "wsfs",
        .usage = "[SETTINGS] [-f] [-d] [-o OPT,...] SOURCE MOUNTPOINT",
        .summary = "Serves the directory SOURCE at MOUNTPOINT, for a container to bind.",
        .options = own,
        .min_operands = 2,
        .max_operands = 2,
        .takes_settings = true,
        .mount_option = take_mount_option,
        .context = options,
    };

    struct error ignored;
    if (is_trial)
        return cli_scan(&command, argc, argv, out, &ignored) < 0 ? EXIT_USAGE : CLI_PROCEED;
    return cli_parse(&command, argc, argv, out);
}

static bool is_in_stored_workspace(char *path)
{
    AUTO_STORED(stored);
    AUTO(strlist_free) struct strlist resolved = {0};
    struct error ignored;
    return stored_open(&stored, NULL, &ignored) == 0 &&
           stored_resolve_paths(&stored, (char *[]){path, NULL}, &resolved, &ignored) == 0;
}

bool command_is_mount(int argc, char **argv, bool outside_only)
{
    struct stat st;
    if (argc < 3 || strcmp(argv[2], "--") == 0 || stat(argv[1], &st) < 0 || !S_ISDIR(st.st_mode))
        return false;
    struct mount_options options = {0};
    AUTO(cli_arguments_free) struct cli_arguments arguments;
    bool is_valid = parse(&options, argc, argv, true, &arguments) == CLI_PROCEED &&
                    arguments.operands.count == 2 &&
                    !(outside_only && is_in_stored_workspace(arguments.operands.items[1]));
    strlist_free(&options.kernel_options);
    /* This asks nothing of a mount that is there, which may be dead. */
    struct statx place;
    return is_valid && (statx(AT_FDCWD, arguments.operands.items[1],
                              AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, 0, &place) == 0 ||
                        errno != ENOENT);
}

int command_mount(int argc, char **argv)
{
    struct mount_options options = {.config = {.denial_summary = -1, .run_report = -1}};
    struct cli_arguments arguments;
    int status = parse(&options, argc, argv, false, &arguments);
    if (status == CLI_PROCEED)
        status = mount_source(&arguments, &options);
    cli_arguments_free(&arguments);
    strlist_free(&options.kernel_options);
    return status;
}
