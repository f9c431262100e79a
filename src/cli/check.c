/* wsfs check */
#include <stdint.h>
#include <stdio.h>

#include "wsfs/cleanup.h"
#include "wsfs/cli.h"

int command_check(int argc, char **argv)
{
    const struct cli_command command = {
        .name = "wsfs check",
        .usage = "[SETTINGS] SOURCE",
        .summary = "Validate the policy.",
        .min_operands = 1,
        .max_operands = SIZE_MAX,
        .takes_settings = true,
    };
    AUTO(cli_arguments_free) struct cli_arguments arguments;
    int status = cli_parse(&command, argc, argv, &arguments);
    return status == CLI_PROCEED ? EXIT_SUCCESS : status;
}
