#include "wsfs/program.h"

#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"

char *program_find(const char *name)
{
    const char *dirs = getenv("PATH");
    if (!dirs)
        dirs = "/usr/local/bin:/usr/bin:/bin";

    while (*dirs != '\0') {
        size_t length = strcspn(dirs, ":");
        char *path = NULL;
        /* A relative entry could lead into the workspace. */
        if (*dirs == '/' && asprintf(&path, "%.*s/%s", (int)length, dirs, name) >= 0) {
            if (access(path, X_OK) == 0)
                return path;
            free(path);
        }
        dirs += length + (dirs[length] == ':');
    }
    return NULL;
}
