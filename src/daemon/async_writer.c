#include "wsfs/async_writer.h"

#include <poll.h>
#include <string.h>

#include "wsfs/cleanup.h"

static void *drain(void *argument)
{
    struct outlet *outlet = argument;

    pthread_mutex_lock(&outlet->lock);
    while (outlet->open || outlet->lines.count > 0) {
        if (outlet->lines.count == 0) {
            pthread_cond_wait(&outlet->changed, &outlet->lock);
            continue;
        }
        struct strlist batch = outlet->lines;
        size_t bytes = outlet->bytes;
        outlet->lines = (struct strlist){0};
        pthread_mutex_unlock(&outlet->lock);

        for (size_t i = 0; i < batch.count; i++)
            outlet->write(outlet->context, batch.items[i]);
        strlist_free(&batch);

        pthread_mutex_lock(&outlet->lock);
        outlet->bytes -= bytes;
    }
    strlist_free(&outlet->lines);
    pthread_mutex_unlock(&outlet->lock);
    return NULL;
}

int outlet_open(struct outlet *outlet, void (*write)(void *context, const char *line),
                void *context)
{
    *outlet = (struct outlet){
        .write = write,
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .open = true,
    };
    int r = -pthread_create(&outlet->thread, NULL, drain, outlet);
    if (r < 0)
        outlet->open = false;
    return r;
}

bool outlet_put(struct outlet *outlet, const char *line)
{
    size_t size = strlen(line) + 1;

    pthread_mutex_lock(&outlet->lock);
    bool queued = outlet->open && outlet->bytes + size <= OUTLET_CAPACITY &&
                  strlist_add(&outlet->lines, line) == 0;
    if (queued)
        outlet->bytes += size;
    pthread_cond_signal(&outlet->changed);
    pthread_mutex_unlock(&outlet->lock);
    return queued;
}

bool outlet_close(struct outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    bool was_open = outlet->open;
    outlet->open = false;
    pthread_cond_signal(&outlet->changed);
    pthread_mutex_unlock(&outlet->lock);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 1;
    return !was_open || pthread_timedjoin_np(outlet->thread, NULL, &deadline) == 0;
}

int outlet_write_line(int fd, const char *line)
{
    size_t size = strlen(line) + 1;
    AUTO_FREE char *data = strdup(line);
    if (!data)
        return -ENOMEM;
    data[size - 1] = '\n';

    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return negative_errno();
    }
    return 0;
}
