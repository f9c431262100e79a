/* A library for LD_PRELOAD that makes allocations fail.
 *
 * SCARCE names a file that holds a struct plan. It is mapped before main(), so the test can change
 * the plan while a confined process runs. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct plan {
    _Atomic int64_t pid;      /* the process to starve, or 0 for any */
    _Atomic int64_t spared;   /* how many allocations succeed first */
    _Atomic int64_t failures; /* and how many then fail */
    _Atomic int64_t seen;     /* how many there have been */
};

static struct plan *plan;
static _Thread_local bool is_spared __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void map_plan(void)
{
    const char *path = getenv("SCARCE");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    plan = mapped;
}

static bool must_fail(void)
{
    if (!plan || is_spared || (plan->pid != 0 && plan->pid != getpid()))
        return false;
    int64_t late = plan->seen++ - plan->spared;
    if (late < 0 || late >= plan->failures)
        return false;
    errno = ENOMEM;
    return true;
}

/* Looks NAME up in the next library, once. */
#define NEXT(name)                                                                                 \
    static __typeof__(name) *next;                                                                 \
    if (!next)                                                                                     \
    *(void **)&next = dlsym(RTLD_NEXT, #name)

void *malloc(size_t size)
{
    NEXT(malloc);
    return must_fail() ? NULL : next(size);
}

void *calloc(size_t nmemb, size_t size)
{
    NEXT(calloc);
    return must_fail() ? NULL : next(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    NEXT(realloc);
    return must_fail() ? NULL : next(ptr, size);
}

/* AddressSanitizer calls this in each new thread, and ends the process if it fails. */
int pthread_getattr_np(pthread_t th, pthread_attr_t *attr)
{
    NEXT(pthread_getattr_np);
    is_spared = true;
    int r = next(th, attr);
    is_spared = false;
    return r;
}
