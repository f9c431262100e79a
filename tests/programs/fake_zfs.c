/* A library for LD_PRELOAD that makes every filesystem on a disk look like ZFS. FAKE_MOUNTINFO
 * names the mount table that fopen() gives first. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int fstatfs(int fildes, struct statfs *buf)
{
    int r = (int)syscall(SYS_fstatfs, fildes, buf);
    if (r == 0 && buf->f_blocks > 0)
        buf->f_type = 0x2fc12fc1;
    return r;
}

FILE *fopen(const char *filename, const char *modes)
{
    __typeof__(fopen) *next = NULL;
    *(void **)&next = dlsym(RTLD_NEXT, "fopen64");
    bool is_table = strcmp(filename, "/proc/self/mountinfo") == 0;
    static unsigned tables;
    return next(is_table && tables++ == 0 ? getenv("FAKE_MOUNTINFO") : filename, modes);
}
