#include "wsfs/program.h"

#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/path.h"

#define USUAL_PATH "/usr/local/bin:/usr/bin:/bin"

char *program_find(const char *name)
{
    const char *dirs = getenv("PATH");
    if (!dirs)
        dirs = USUAL_PATH;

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

/* Each directory on the way counts, since a link in DIRECTORY can lead out again. */
static bool leads_through(const char *entry, const char *directory)
{
    for (const char *end = entry; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *start = strndup(entry, (size_t)(end - entry));
        AUTO_FREE char *real = start ? realpath(start, NULL) : NULL;
        if (!real || path_below(real, directory))
            return true;
    }
    return false;
}

int program_avoid(const char *directory)
{
    const char *path = getenv("PATH");
    if (!path)
        return 0;
    AUTO_FREE char *entries = strdup(path);
    AUTO_FREE char *kept = calloc(strlen(path) + 2, 1);
    if (!entries || !kept)
        return -ENOMEM;
    char *end = kept;
    for (char *rest = entries, *entry; (entry = strsep(&rest, ":"));)
        if (entry[0] == '/' && !leads_through(entry, directory))
            end = stpcpy(stpcpy(end, ":"), entry);
    return or_errno(setenv("PATH", end > kept ? kept + 1 : USUAL_PATH, 1));
}
