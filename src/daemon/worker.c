#include "wsfs/worker.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "wsfs/cleanup.h"
#include "wsfs/clock.h"
#include "wsfs/escape.h"
#include "wsfs/process.h"
#include "wsfs/server.h"

#define PATIENCE (5 * SECOND)

/* Makes LIFELINE stdin and OUTPUT the other two, so that none is a file of the host's. The end of
 * the lifeline raises SIGTERM. PR_SET_PDEATHSIG would not do: setfsuid() clears it. */
static int tie_to_supervisor(int lifeline, int output)
{
    if (setsid() < 0 || dup2(lifeline, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0 || fcntl(STDIN_FILENO, F_SETOWN, getpid()) < 0 ||
        fcntl(STDIN_FILENO, F_SETSIG, SIGTERM) < 0 || fcntl(STDIN_FILENO, F_SETFL, O_ASYNC) < 0)
        return negative_errno();
    close(lifeline);
    close(output);

    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    return process_await(STDIN_FILENO, 0) == -ETIMEDOUT ? 0 : -EPIPE;
}

static int serve(struct server_config config, struct worker_page *page)
{
    struct workspace workspace = *config.workspace;
    config.workspace = &workspace;
    struct jail held = {.root = config.held ? config.held->root : -1};
    config.held = config.held ? &held : NULL;
    int r = confine_worker(&workspace.jail, config.held ? &held : NULL, workspace.settings,
                           &page->confinement, &page->failure);
    if (r < 0)
        return r;

    struct server *server = NULL;
    r = server_create(&config, &server, &page->failure);
    if (r < 0)
        return r;
    r = server_run(server, &page->failure);
    server_destroy(server);
    return r;
}

static _Noreturn void become_worker(const struct server_config *config, struct worker_page *page,
                                    int lifeline, int output)
{
    syscall(SYS_set_tid_address, &page->running);
    int r = tie_to_supervisor(lifeline, output);
    if (r < 0)
        error_format_errno(&page->failure, r, "cannot start the worker");
    else
        r = serve(*config, page);
    exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int worker_start(struct worker *worker, const struct workspace *workspace, int held, int fuse,
                 const struct injector *injector, struct journal_channel journal, bool debug)
{
    struct worker_page *page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return negative_errno();
    page->running = 1;
    worker->page = page;
    worker->fuse = fuse;

    AUTO_CLOSE int denials = process_open_channel(SOCK_SEQPACKET, &worker->denials);
    if (denials < 0)
        return denials;
    AUTO_CLOSE int output = process_open_channel(SOCK_STREAM, &worker->output);
    if (output < 0)
        return output;
    AUTO_CLOSE int lifeline = process_open_channel(SOCK_STREAM, &worker->lifeline);
    if (lifeline < 0)
        return lifeline;
    /* Room for a burst of denials while the supervisor waits for a processor. */
    (void)setsockopt(denials, SOL_SOCKET, SO_SNDBUF, &(int){4 << 20}, sizeof(int));

    int keep[] = {workspace->jail.root, held,          fuse,         denials, output, lifeline,
                  injector->channel,    journal.calls, journal.marks};
    pid_t pid = process_fork(keep, ARRAY_SIZE(keep));
    if (pid < 0)
        return pid;
    if (pid == 0)
        become_worker(
            &(struct server_config){.workspace = workspace,
                                    .fuse = fuse,
                                    .held = held >= 0 ? &(struct jail){.root = held} : NULL,
                                    .denials = denials,
                                    .report = &page->report,
                                    .journal = journal,
                                    .injector = injector->pid,
                                    .injector_channel = injector->channel,
                                    .debug = debug},
            page, lifeline, output);
    worker->pid = pid;
    return 0;
}

/* A thread that is invalidating a kernel cache waits, unkillably, for requests that the other
 * threads were serving. If those were killed, the process does not end, and so raises no SIGCHLD,
 * until those requests are failed. */
static void *await_main_thread(void *argument)
{
    struct worker_page *page = argument;
    while (syscall(SYS_futex, &page->running, FUTEX_WAIT, 1, NULL, NULL, 0) < 0 && errno == EINTR)
        continue;
    kill(getpid(), SIGCHLD);
    return NULL;
}

int worker_watch(struct worker *worker)
{
    int r = -pthread_create(&worker->watchdog, NULL, await_main_thread, worker->page);
    worker->watched = r == 0;
    return r;
}

static bool reap(struct worker *worker, int64_t timeout)
{
    if (worker->pid > 0 && process_reap(worker->pid, timeout, &worker->status))
        worker->pid = 0;
    return worker->pid == 0;
}

bool worker_has_ended(struct worker *worker)
{
    return reap(worker, 0) || worker->page->running != 1;
}

/* Reaps a worker that was killed, releasing the requests that its last threads may wait for. */
static bool reap_killed(struct worker *worker)
{
    int64_t deadline = clock_now() + PATIENCE;
    while (!reap(worker, 10 * MILLISECOND) && clock_now() < deadline)
        report_fail_requests(&worker->page->report, worker->fuse);
    return worker->pid == 0;
}

int worker_stop(struct worker *worker, struct error *error)
{
    bool stuck = false;
    if (!worker_has_ended(worker)) {
        kill(worker->pid, SIGTERM);
        kill(worker->pid, SIGCONT);
        stuck = !reap(worker, PATIENCE);
    }
    if (stuck || !reap_killed(worker)) {
        kill(worker->pid, SIGKILL);
        reap_killed(worker);
        return error_set(error, ETIMEDOUT, "the worker got stuck and was killed");
    }

    int status = worker->status;
    if (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM))
        return 0;

    struct error failure = worker->page->failure;
    failure.text[sizeof failure.text - 1] = '\0';
    if (failure.text[0] == '\0')
        return error_set(error, EIO, "the worker %s", process_ending(status, (char[48]){0}));

    char *advice = failure.text;
    const char *cause = strsep(&advice, "\n");
    return error_set(error, EIO, "%s\n%s", ESCAPED_AGAIN(cause),
                     ESCAPED_AGAIN(advice ? advice : ""));
}

void worker_free(struct worker *worker)
{
    if (worker->watched) {
        worker->page->running = 0;
        syscall(SYS_futex, &worker->page->running, FUTEX_WAKE, 1, NULL, NULL, 0);
        pthread_join(worker->watchdog, NULL);
    }
    if (worker->page)
        munmap(worker->page, sizeof *worker->page);
    close_fd(&worker->denials);
    close_fd(&worker->output);
    close_fd(&worker->lifeline);
    *worker = WORKER_NONE;
}
