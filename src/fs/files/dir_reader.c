#include "files/dir_reader.h"

#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/jail.h"

void listing_init(struct listing *listing, int fd, size_t batch)
{
    if (batch < sizeof(struct dirent64))
        batch = sizeof(struct dirent64);
    listing->fd = fd;
    listing->batch = batch < LISTING_BYTES ? batch : LISTING_BYTES;
    listing->start = 0;
    listing->filled = 0;
    listing->next = 0;
}

static const struct dirent64 *entry_at(const struct listing *listing, size_t offset)
{
    return (const struct dirent64 *)(listing->buffer + offset);
}

static bool is_removed(int fd)
{
    struct jail_stat stat;
    return jail_stat(fd, &stat) == 0 && stat.st.st_nlink == 0;
}

int listing_seek(struct listing *listing, off_t position)
{
    /* Some filesystems count positions from the start, so that a real seek would skip as many
     * entries as were removed meanwhile. Position 0 is a rewind, and reads afresh. */
    off_t here = listing->start;
    for (size_t offset = 0; position != 0 || listing->filled == 0;) {
        if (here == position && (position != 0 || listing->start == 0)) {
            listing->next = offset;
            return 0;
        }
        if (offset == listing->filled)
            break;
        here = entry_at(listing, offset)->d_off;
        offset += entry_at(listing, offset)->d_reclen;
    }

    /* In a directory that has been removed, ext4 refuses the positions that it gave out. */
    int r = lseek(listing->fd, position, SEEK_SET) < 0 ? negative_errno() : 0;
    if (r < 0 && !is_removed(listing->fd))
        return r;
    listing->start = position;
    listing->filled = 0;
    listing->next = 0;
    return 0;
}

bool listing_has_more(const struct listing *listing)
{
    return listing->next < listing->filled;
}

static int refill(struct listing *listing)
{
    for (size_t offset = 0; offset < listing->filled;) {
        listing->start = entry_at(listing, offset)->d_off;
        offset += entry_at(listing, offset)->d_reclen;
    }
    int r = or_errno(getdents64(listing->fd, listing->buffer, listing->batch));
    listing->filled = r > 0 ? (size_t)r : 0;
    listing->next = 0;
    /* A removed directory lists as empty. */
    return r == -ENOENT ? 0 : r;
}

int listing_next(struct listing *listing, const struct dirent64 **entry)
{
    if (!listing_has_more(listing)) {
        int r = refill(listing);
        if (r <= 0)
            return r;
    }
    *entry = entry_at(listing, listing->next);
    listing->next += (*entry)->d_reclen;
    return 1;
}

bool is_dot_or_dotdot(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}
