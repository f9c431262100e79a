/* Reads a whole file, for the callers that parse one. */
#include <fcntl.h>

#include "wsfs/cleanup.h"
#include "wsfs/jail.h"

int jail_read_file(const struct jail *jail, const char *path, size_t limit, char **data,
                   size_t *size)
{
    /* The type is known before the file is opened: opening a device may have effects. */
    AUTO_CLOSE int handle = jail_open(jail, path, O_PATH);
    struct jail_stat found;
    int r = handle < 0 ? handle : jail_stat(handle, &found);
    if (r < 0)
        return r;
    if (!S_ISREG(found.st.st_mode))
        return S_ISDIR(found.st.st_mode) ? -EISDIR : -EINVAL;
    if ((uint64_t)found.st.st_size > limit)
        return -EFBIG;

    AUTO_CLOSE int fd = jail_reopen(handle, O_RDONLY);
    if (fd < 0)
        return fd;
    size_t wanted = (size_t)found.st.st_size;
    AUTO_FREE char *buffer = malloc(wanted + 1);
    if (!buffer)
        return -ENOMEM;

    size_t used = 0;
    while (used < wanted && (r = or_errno(read(fd, buffer + used, wanted - used))) > 0)
        used += (size_t)r;
    if (r < 0)
        return r;
    buffer[used] = '\0';
    *data = take_pointer(&buffer);
    *size = used;
    return 0;
}
