#include "wsfs/held_shown.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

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

struct mark {
    uint64_t salt; /* which no mount can read */
    uint64_t version;
};

static int version_of(const struct held_store *held, const struct held_change *change,
                      uint64_t salt, uint64_t *out)
{
    AUTO(held_area_close) struct held_area area = HELD_AREA_NONE;
    AUTO(strlist_free) struct strlist activated = {0};
    *out = salt;
    int r = held_store_open_area(held, change->area, &area);
    if (r == 0 && change->kind == HELD_PRESENT)
        r = held_mix_version(&area.files, change->path, out);
    if (r == 0)
        r = held_list_activated(change, &activated);
    for (size_t i = 0; r == 0 && i < activated.count; i++)
        r = held_mix_version(held->workspace, activated.items[i], out);
    return r;
}

void held_shown_remember(const struct held_store *held, const struct held_change *change)
{
    (void)jail_mkdir(held->dir, SHOWN, S_IRWXU);
    AUTO_CLOSE int dir = jail_open_in(held->dir, SHOWN, O_PATH | O_DIRECTORY);
    struct mark mark = {0};
    if (dir < 0 || getrandom(&mark.salt, sizeof mark.salt, 0) < 0)
        return;
    if (version_of(held, change, mark.salt, &mark.version) < 0)
        mark.version = 0;
    (void)jail_replace_file(dir, name_of(change).text, &mark, sizeof mark);
}

int held_shown_check(const struct held_store *held, const struct held_change *change)
{
    AUTO_CLOSE int dir = jail_open_in(held->dir, SHOWN, O_PATH | O_DIRECTORY);
    AUTO_FREE char *data = NULL;
    size_t size = 0;
    struct mark mark;
    if (dir < 0 || jail_read_file(&(struct jail){.root = dir}, name_of(change).text, sizeof mark,
                                  &data, &size) < 0)
        return SHOWN_NEVER;
    if (size != sizeof mark)
        return SHOWN_OTHERWISE;
    memcpy(&mark, data, sizeof mark);

    uint64_t version = 0;
    int r = version_of(held, change, mark.salt, &version);
    return r < 0 ? r : version == mark.version ? SHOWN_AS_IT_IS : SHOWN_OTHERWISE;
}

void held_shown_forget(const struct held_store *held, const struct held_change *change)
{
    AUTO_CLOSE int dir = jail_open_in(held->dir, SHOWN, O_PATH | O_DIRECTORY);
    if (dir >= 0)
        (void)jail_unlink(dir, name_of(change).text, 0);
}
