#include "wsfs/autostash.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/escape.h"

#define AUTOSTASH "MERGE_AUTOSTASH"
#define MAX_PACKED_REFS ((size_t)256 << 20)

int autostash_check_packed(const struct workspace *workspace, const char *directory,
                           struct strlist *warnings)
{
    char path[PATH_MAX + sizeof "/packed-refs"];
    (void)snprintf(path, sizeof path, "%s/packed-refs", directory[0] != '\0' ? directory : ".");

    AUTO_FREE char *refs = NULL;
    size_t size = 0;
    int r = jail_read_file(&workspace->jail, path, MAX_PACKED_REFS, &refs, &size);
    if (r == -EFBIG || is_shortage(r))
        return strlist_addf(warnings, "cannot search \"%s\" for " AUTOSTASH ": %s", ESCAPED(path),
                            strerror(-r));

    /* Git does not check the byte before the name, so that is no part of the search. */
    if (r < 0 || !memmem(refs, size, AUTOSTASH, strlen(AUTOSTASH)))
        return 0;
    return strlist_addf(warnings,
                        "\"%s\" lists " AUTOSTASH
                        ", which the host's next \"git commit\" may apply "
                        "over protected files: remove that line first",
                        ESCAPED(path));
}

int autostash_find_packed(const struct workspace *workspace, struct strlist *warnings)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < workspace->git_directories.count; i++)
        r = autostash_check_packed(workspace, workspace->git_directories.items[i], warnings);
    return r;
}
