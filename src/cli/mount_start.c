#include "mount_start.h"

#include <fcntl.h>

#include "wsfs/cleanup.h"
#include "wsfs/cli.h"
#include "wsfs/daemon.h"
#include "wsfs/held_prepare.h"
#include "wsfs/process.h"

static int serve(const struct workspace *workspace, const struct daemon_config *config,
                 bool foreground)
{
    struct error error;
    for (size_t i = 0; i < workspace->warnings.count; i++) {
        error_format(&error, 0, "warning: %s", workspace->warnings.items[i]);
        error_print(&error);
    }

    if (foreground || config->debug) {
        int r = daemon_run(workspace, config, &error);
        return r < 0 ? cli_fail(&error) : r;
    }
    int r = daemon_start(workspace, config, &error);
    error_print(&error);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int mount_start(const struct settings *settings, const struct declared_path *source,
                const struct daemon_config *config, bool foreground)
{
    /* Otherwise the source could become descriptor 2, and be taken for stderr. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && process_silence(fd) < 0)
            return EXIT_FAILURE;

    struct error error;
    struct workspace workspace;
    if (workspace_open_held(&workspace, settings, source, 0, &error) < 0)
        return cli_fail(&error);
    int status = serve(&workspace, config, foreground);
    workspace_close(&workspace);
    return status;
}
