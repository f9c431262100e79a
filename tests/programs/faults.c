/* A library for LD_PRELOAD.
 *
 *   FAULTS_NFS_LOCKS=1   flock() wants a regular file open for writing for LOCK_EX, as NFS does
 *   FAULTS_KILL_AT=N     the process is killed just before its Nth call that changes a file
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int fd, int operation)
{
    struct stat st;
    if (getenv("FAULTS_NFS_LOCKS") && (operation & LOCK_EX) && fstat(fd, &st) == 0 &&
        S_ISREG(st.st_mode) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        errno = EBADF;
        return -1;
    }
    return (int)syscall(SYS_flock, fd, operation);
}

/* Counts a step, and returns the C library's own function NAME. */
static void *step(const char *name)
{
    static long count;
    const char *last = getenv("FAULTS_KILL_AT");
    if (last && ++count == strtol(last, NULL, 10))
        (void)raise(SIGKILL);
    return dlsym(RTLD_NEXT, name);
}

#define STEP(type, name, parameters, ...)                                                          \
    type name parameters                                                                           \
    {                                                                                              \
        __typeof__(name) *next = NULL;                                                             \
        *(void **)&next = step(#name);                                                             \
        return next(__VA_ARGS__);                                                                  \
    }

STEP(ssize_t, write, (int fd, const void *buf, size_t n), fd, buf, n)
STEP(ssize_t, pwrite64, (int fd, const void *buf, size_t n, off64_t offset), fd, buf, n, offset)
STEP(int, mkdirat, (int fd, const char *path, mode_t mode), fd, path, mode)
STEP(int, unlinkat, (int fd, const char *name, int flag), fd, name, flag)
STEP(int, linkat, (int fromfd, const char *from, int tofd, const char *to, int flags), fromfd, from,
     tofd, to, flags)
STEP(int, renameat2, (int oldfd, const char *old, int newfd, const char *new, unsigned flags),
     oldfd, old, newfd, new, flags)
STEP(int, syncfs, (int fd), fd)
