/* Runs the engine, passes signals on, and tells the command's status from the engine's own. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "internal.h"
#include "terminal.h"
#include "wsfs/clock.h"
#include "wsfs/escape.h"
#include "wsfs/program.h"

#define NEVER INT64_MAX
#define RETRY_MILLISECONDS 20

/* How long a signal waits for a container that is still starting, and the client for a dead one. */
#define GRACE (3 * SECOND)

struct watch {
    struct launch *launch;
    struct terminal terminal;
    int events;       /* SIGCHLD and SIGWINCH */
    int pending;      /* a signal that the command has yet to get */
    int last_signal;  /* that the user sent */
    bool killing;     /* no more signals matter */
    bool stuck;       /* the command did not start in time */
    int64_t start_by; /* deadlines */
    int64_t deliver_by;
    int64_t end_by;
};

static int64_t earlier(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static int64_t engine_deadline(const struct launch *launch)
{
    return clock_now() + launch->request->engine_timeout * SECOND;
}

static bool has_started(const struct launch *launch, int status)
{
    return !launch->engine->has_started || launch->engine->has_started(launch, status);
}

static void queue_signal(struct watch *watch, int number)
{
    if (watch->killing)
        return;
    watch->killing = number == SIGKILL;
    watch->pending = number;
    watch->deliver_by = earlier(watch->deliver_by, clock_now() + GRACE);

    /* The other signals are the command's to interpret. */
    if (number == SIGTERM || number == SIGHUP)
        watch->end_by = earlier(watch->end_by, engine_deadline(watch->launch));
}

static void deliver(struct watch *watch)
{
    if (!watch->launch->engine->signal(watch->launch, watch->pending))
        return;
    watch->pending = 0;
    watch->deliver_by = watch->killing ? clock_now() + GRACE : NEVER;
}

static void await_event(struct watch *watch)
{
    const struct guardian *guardian = watch->launch->guardian;
    int64_t left =
        earlier(watch->start_by, earlier(watch->deliver_by, watch->end_by)) - clock_now();
    int milliseconds = left <= 0 ? 0 : (int)earlier(left / MILLISECOND + 1, INT32_MAX);
    struct pollfd fds[] = {
        {watch->events, POLLIN, 0},
        {watch->killing || watch->pending ? -1 : guardian->signals, POLLIN, 0},
    };
    poll(fds, ARRAY_SIZE(fds), watch->pending ? RETRY_MILLISECONDS : milliseconds);

    for (struct signalfd_siginfo info; read(watch->events, &info, sizeof info) > 0;)
        if (info.ssi_signo == SIGWINCH)
            terminal_resize(&watch->terminal);
    int number = fds[1].revents ? guardian_next_signal(guardian) : 0;
    if (number != 0) {
        watch->last_signal = number;
        queue_signal(watch, number);
    }
}

/* Returns whether the client ended by itself. */
static bool await_end(struct watch *watch)
{
    struct launch *launch = watch->launch;
    for (;;) {
        if (stage_has_failed(launch) || clock_now() >= watch->end_by) {
            watch->end_by = NEVER;
            queue_signal(watch, SIGKILL);
        }
        if (clock_now() >= watch->start_by) {
            watch->start_by = NEVER;
            watch->stuck = !has_started(launch, -1);
        }
        if (child_has_ended(launch->client))
            return true;
        if (watch->stuck || clock_now() >= watch->deliver_by)
            return false;
        if (watch->pending)
            deliver(watch);
        /* A helper that was run just now may have taken the client's SIGCHLD. */
        if (!child_has_ended(launch->client) && (watch->killing || !stage_has_failed(launch)))
            await_event(watch);
    }
}

static pid_t start_client(struct watch *watch, const struct invocation *invocation)
{
    const struct launch *launch = watch->launch;
    const struct engine *engine = launch->engine;
    AUTO_CLOSE int status = -1;
    AUTO_CLOSE int directory = -1;
    if (engine->reports_status &&
        (status = open(launch->status_file, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR)) < 0)
        return negative_errno();
    if (!engine->confines &&
        (directory = open(launch->shares[0].mountpoint, O_PATH | O_CLOEXEC)) < 0)
        return negative_errno();

    struct child_spec spec = {
        .argv = invocation->argv.items,
        .environment = invocation->environment.items,
        .fds = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, status},
        .directory = directory,
        .tether = launch->guardian->signals,
        .takes_terminal = launch->interactive && !engine->sets_up_terminal,
    };
    for (int fd = 0; launch->interactive && fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            spec.fds[fd] = watch->terminal.inner;
    return child_start(&spec);
}

static int fail_to_start(const struct launch *launch, const char *name, int code,
                         struct error *error)
{
    /* The search also fails with EACCES if PATH merely has a directory that is closed to us. */
    AUTO_FREE char *found = strchr(name, '/') ? strdup(name) : program_find(name);
    if (code == -EACCES && !found)
        code = -ENOENT;

    error_format_errno(error, code, "cannot run \"%s\"", ESCAPED(name));
    if (launch->engine->confines)
        return code;

    /* There is no engine, so this is the command itself. A shell gives these statuses. */
    (void)strlist_add(launch->notes, error->text);
    return code == -ENOENT ? 127 : 126;
}

static int judge(const struct watch *watch, bool ended, int status, struct error *error)
{
    const struct launch *launch = watch->launch;
    const char *name = launch->engine->name;
    if (watch->stuck)
        return error_set(error, ETIMEDOUT,
                         "%s did not start the command within %d s\n" SLOW_ENGINE_HINT, name,
                         launch->request->engine_timeout);
    if (!ended)
        return 128 + (watch->pending ? watch->pending : SIGKILL);
    if (status == 0 || status > 128 || has_started(launch, status))
        return status;
    if (watch->last_signal != 0)
        return 128 + watch->last_signal;
    return error_set(error, ECHILD, "%s could not start the command (its status was %d)", name,
                     status);
}

static int run_client(struct watch *watch, const struct invocation *invocation, struct error *error)
{
    struct launch *launch = watch->launch;
    launch->client = start_client(watch, invocation);
    if (launch->client < 0)
        return fail_to_start(launch, invocation->argv.items[0], launch->client, error);

    bool ended = await_end(watch);
    int status = child_reap(launch->client);
    int result = judge(watch, ended, status, error);

    struct error failure;
    if (launch->engine->remove &&
        launch->engine->remove(launch, ended && result >= 0, &failure) < 0)
        (void)strlist_addf(launch->notes, "warning: the container %s may be left: %s",
                           launch->request->name, failure.text);
    return result;
}

int supervise(struct launch *launch, struct error *error)
{
    int early = guardian_next_signal(launch->guardian);
    if (early != 0)
        return 128 + early;

    AUTO(invocation_free) struct invocation invocation = {0};
    if (launch->engine->invocation(launch, &invocation) < 0)
        return out_of_memory(error);

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGWINCH);
    AUTO_CLOSE int events = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (events < 0)
        return error_errno(error, errno, "cannot wait for signals");

    struct watch watch = {
        .launch = launch,
        .events = events,
        .start_by = engine_deadline(launch),
        .deliver_by = NEVER,
        .end_by = NEVER,
    };
    int r = launch->interactive ? terminal_open(&watch.terminal) : 0;
    if (r < 0)
        return error_errno(error, r, "cannot make a terminal");
    r = run_client(&watch, &invocation, error);
    terminal_close(&watch.terminal);
    return r;
}
