/* usage: listen PATH...
 * Prints "ready", then "EVENT PATH/NAME" for each inotify event. With CLOSE_WRITE or MOVED_TO on a
 * file, it adds the file's first line. It is static, so that it runs in any container. */
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

static const struct {
    unsigned mask;
    const char *name;
} kinds[] = {
    {IN_CREATE, "CREATE"},           {IN_MODIFY, "MODIFY"},           {IN_ATTRIB, "ATTRIB"},
    {IN_CLOSE_WRITE, "CLOSE_WRITE"}, {IN_MOVED_FROM, "MOVED_FROM"},   {IN_MOVED_TO, "MOVED_TO"},
    {IN_DELETE, "DELETE"},           {IN_DELETE_SELF, "DELETE_SELF"}, {IN_Q_OVERFLOW, "Q_OVERFLOW"},
};
#define KINDS (sizeof kinds / sizeof kinds[0])

static void print_first_line(const char *path)
{
    char line[64] = "";
    FILE *file = fopen(path, "re");
    if (file && fgets(line, sizeof line, file))
        printf(" %.*s", (int)strcspn(line, "\n"), line);
    if (file)
        (void)fclose(file);
}

static void print_event(const struct inotify_event *event, char **paths)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s%s%s", event->wd > 0 ? paths[event->wd] : "",
                   event->len > 0 ? "/" : "", event->len > 0 ? event->name : "");
    for (size_t i = 0; i < KINDS; i++) {
        if (!(event->mask & kinds[i].mask))
            continue;
        printf("%s %s%s", kinds[i].name, path, (event->mask & IN_ISDIR) ? "/" : "");
        if (event->mask == IN_CLOSE_WRITE || event->mask == IN_MOVED_TO)
            print_first_line(path);
        putchar('\n');
    }
}

int main(int argc, char **argv)
{
    unsigned mask = 0;
    for (size_t i = 0; i < KINDS; i++)
        mask |= kinds[i].mask;

    int inotify = inotify_init();
    for (int i = 1; i < argc; i++) {
        if (inotify_add_watch(inotify, argv[i], mask) != i) {
            perror(argv[i]);
            return 1;
        }
    }
    puts("ready");

    _Alignas(struct inotify_event) char buffer[65536];
    for (ssize_t size; fflush(stdout) == 0 && (size = read(inotify, buffer, sizeof buffer)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const void *)(buffer + at);
            print_event(event, argv);
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    return 1;
}
