#include "wsfs/held_shown.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/hashtable.h"
#include "wsfs/held_files.h"
#include "wsfs/jail_tree.h"

#define SHOWN "shown"

struct mark_name {
    char text[17];
};

static struct mark_name name_of(const struct held_change *change)
{
    struct mark_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64,
                   hash_bytes(change->area, change->path, strlen(change->path)));
    return name;
}

static int version_of(const struct held_store *held, const struct held_change *change,
                      uint64_t *out)
{
    AUTO(held_area_close) struct held_area area = HELD_AREA_NONE;
    *out = 0;
    int r = held_store_open_area(held, change->area, &area);
    if (r < 0 || change->kind != HELD_PRESENT)
        return r;
    return held_fingerprint(&area.files, change->path, FINGERPRINT_VERSION, out);
}

void held_shown_remember(const struct held_store *held, const struct held_change *change)
{
    (void)jail_mkdir(held->dir, SHOWN, S_IRWXU);
    AUTO_CLOSE int dir = jail_open_in(held->dir, SHOWN, O_PATH | O_DIRECTORY);
    uint64_t version = 0;
    (void)version_of(held, change, &version);
    if (dir >= 0)
        (void)jail_replace_file(dir, name_of(change).text, &version, sizeof version);
}

int held_shown_check(const struct held_store *held, const struct held_change *change)
{
    AUTO_CLOSE int dir = jail_open_in(held->dir, SHOWN, O_PATH | O_DIRECTORY);
    AUTO_FREE char *shown = NULL;
    size_t size = 0;
    uint64_t version = 0;
    if (dir < 0 || jail_read_file(&(struct jail){.root = dir}, name_of(change).text, sizeof version,
                                  &shown, &size) < 0)
        return SHOWN_NEVER;
    int r = version_of(held, change, &version);
    if (r < 0)
        return r;
    return size == sizeof version && memcmp(shown, &version, size) == 0 ? SHOWN_AS_IT_IS
                                                                        : SHOWN_OTHERWISE;
}

void held_shown_forget(const struct held_store *held, const struct held_change *change)
{
    AUTO_CLOSE int dir = jail_open_in(held->dir, SHOWN, O_PATH | O_DIRECTORY);
    if (dir >= 0)
        (void)jail_unlink(dir, name_of(change).text, 0);
}
