#include "wsfs/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "supervisor_status.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/log.h"
#include "wsfs/mountinfo.h"
#include "wsfs/process.h"

/* Each handler takes at most this many messages at a time, so that a flood starves no other. */
#define BATCH 1024

static void emit_record(void *context, const json_t *record)
{
    struct supervisor *self = context;
    char line[AUDIT_DESCRIPTION_SIZE];

    if (self->audit)
        audit_write(self->audit, record);
    if (self->summary)
        audit_write(self->summary, record);
    if (!self->audit && !self->summary)
        log_line("%s", audit_describe(record, line));
}

static void take_denials(struct supervisor *self)
{
    for (int i = 0; i < BATCH && self->worker.denials >= 0; i++) {
        struct denial denial;
        ssize_t size = recv(self->worker.denials, &denial, sizeof denial, MSG_DONTWAIT);
        if (size > 0)
            denials_add(&self->denials, &denial, (size_t)size);
        else if (size == 0)
            close_fd(&self->worker.denials);
        else
            break;
    }

    uint64_t dropped = self->worker.page->report.denials_dropped;
    denials_add_unknown(&self->denials, dropped - self->denials_dropped);
    self->denials_dropped = dropped;
}

static void relay_output(struct supervisor *self)
{
    char data[64 * BATCH];
    ssize_t size = recv(self->worker.output, data, sizeof data, MSG_DONTWAIT);
    if (size == 0)
        close_fd(&self->worker.output);

    for (ssize_t i = 0; i < size; i++) {
        if (data[i] != '\n')
            self->output[self->output_length++] = data[i];
        if (data[i] == '\n' || self->output_length == sizeof self->output - 1) {
            self->output[self->output_length] = '\0';
            self->output_length = 0;
            log_line("%s", ESCAPED_AGAIN(self->output));
        }
    }
}

static void answer_client(struct supervisor *self)
{
    AUTO_CLOSE int client = control_accept(&self->control);
    if (client < 0)
        return;

    take_denials(self);
    json_auto_t *status = supervisor_status(self);
    if (status)
        (void)control_reply(&self->control, client, status);
}

static void send_mount_to_injector(struct supervisor *self)
{
    injector_send_mount(&self->injector, &self->mount);
}

static void begin_stopping(struct supervisor *self)
{
    self->stopping = true;
}

/* Returns whether somebody was still waiting for it. */
static bool tell_starter(struct supervisor *self, const struct error *outcome)
{
    AUTO_CLOSE int starter = take_fd(&self->starter);
    return starter >= 0 && send(starter, outcome, sizeof *outcome, MSG_NOSIGNAL) > 0;
}

static void announce(struct supervisor *self)
{
    self->answered = true;
    self->confinement = self->worker.page->confinement;

    struct error outcome = {0};
    const char *problem = supervisor_passthrough_problem(self);
    if (problem)
        error_format(&outcome, 0, "warning: passthrough is off: %s", problem);
    if (self->recorder.problem.code != 0 && self->mode != SUPERVISOR_ATTACHED)
        error_format(&outcome, 0, "%s%swarning: %s", outcome.text, problem ? "\n" : "",
                     self->recorder.problem.text);
    log_error(&outcome);

    if (self->mode == SUPERVISOR_FOREGROUND) {
        process_notify("READY=1");
        return;
    }

    /* No sooner: autofs lets only the mounting process group at a mountpoint being mounted. */
    setsid();
    process_silence(STDIN_FILENO);
    process_silence(STDOUT_FILENO);
    if (self->mode == SUPERVISOR_BACKGROUND)
        process_silence(STDERR_FILENO);
    if (!tell_starter(self, &outcome))
        self->stopping = true;
}

static void check_probe(struct supervisor *self)
{
    int status = 0;
    if (self->probe == 0 || !process_reap(self->probe, 0, &status))
        return;

    self->probe = 0;
    self->probe_succeeded = status == 0;
    if (self->probe_succeeded)
        return;
    error_format_errno(&self->failure, WIFEXITED(status) ? WEXITSTATUS(status) : EINTR,
                       "the mount on \"%s\" does not answer", ESCAPED(self->mount.path));
    self->stopping = true;
}

/* The injector starts by trying the mount, and an unmount meanwhile would find it busy. */
static bool is_ready(const struct supervisor *self)
{
    return self->probe_succeeded &&
           (self->worker.page->report.events != EVENTS_ACTIVE ||
            self->injector.has_released_mount || self->injector.mount_channel < 0);
}

static void take_signal(struct supervisor *self)
{
    struct signalfd_siginfo info;
    if (read(self->signals, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo != SIGCHLD || worker_has_ended(&self->worker))
        self->stopping = true;
    else
        check_probe(self);
}

static void check_still_mounted(struct supervisor *self)
{
    AUTO(mount_table_free) struct mount_table table = {0};
    if (mount_table_read(&table) == 0 &&
        !mount_table_find_again(&table, self->mount.id, self->mount.device))
        self->stopping = true;
}

static void handle_events(struct supervisor *self)
{
    const struct {
        int fd;
        short events;
        void (*handle)(struct supervisor *);
    } sources[] = {
        {self->signals, POLLIN, take_signal},
        {self->worker.denials, POLLIN, take_denials},
        {self->worker.output, POLLIN, relay_output},
        {self->injector.mount_channel, POLLIN, send_mount_to_injector},
        {self->answered ? self->control.listener : -1, POLLIN, answer_client},
        {self->control.stop, POLLIN, begin_stopping},
        {self->mount_table, POLLPRI, check_still_mounted},
    };
    struct pollfd polled[ARRAY_SIZE(sources)];
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        polled[i] = (struct pollfd){.fd = sources[i].fd, .events = sources[i].events};

    int64_t left = self->denials.window_end - clock_now();
    if (self->denials.window_end != 0 && left <= 0)
        denials_flush(&self->denials);
    struct timespec timeout = to_timespec(left);
    if (ppoll(polled, ARRAY_SIZE(polled), left > 0 ? &timeout : NULL, NULL) < 0)
        return;

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (polled[i].revents != 0)
            sources[i].handle(self);
    if (!self->answered && !self->stopping && is_ready(self))
        announce(self);
}

static int catch_signals(struct supervisor *self)
{
    /* A log that is closed or too large gives an error instead. The worker inherits this. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGTERM, SIG_DFL);

    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGINT);
    /* Under nohup, a hangup is not meant for us. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&caught, SIGHUP);

    pthread_sigmask(SIG_BLOCK, &caught, NULL);
    self->signals = or_errno(signalfd(-1, &caught, SFD_CLOEXEC));
    return self->signals;
}

/* A process of its own: a thread that waited for the mount would keep its connection open. */
static int start_probe(struct supervisor *self)
{
    pid_t pid = process_fork(NULL, 0);
    if (pid == 0) {
        struct statx st;
        _exit(-or_errno(statx(AT_FDCWD, self->mount.path, AT_STATX_FORCE_SYNC, STATX_MODE, &st)));
    }
    if (pid > 0)
        self->probe = pid;
    return pid;
}

/* The mount works without it, and the status says why it is missing. */
static void start_injector(struct supervisor *self)
{
    const struct settings *settings = self->workspace->settings;
    if (!settings->forward_events || settings->cache != CACHE_WATCH ||
        self->workspace->jail.is_file)
        return;
    /* The kernel lets a user's injector act only on files that appear as that user's. */
    bool is_owner = geteuid() == 0 || settings->uid == ID_UNSET || settings->uid == geteuid();
    int r = is_owner ? injector_start(&self->injector, &self->mount) : -EACCES;
    if (r < 0) {
        injector_stop(&self->injector);
        self->injector_failure = r;
    }
}

static int start_processes(struct supervisor *self)
{
    if (chdir("/") < 0)
        return negative_errno();
    start_injector(self);
    int r = worker_start(&self->worker, self->workspace, self->held.current.root, self->mount.fuse,
                         &self->injector, self->recorder.worker, self->config->debug);
    close_fd(&self->injector.channel);
    return r < 0 ? r : start_probe(self);
}

static int start_threads(struct supervisor *self)
{
    int r = worker_watch(&self->worker);
    if (r >= 0)
        r = recorder_start(&self->recorder);
    if (r >= 0 && self->audit_file >= 0)
        r = audit_start(self->audit_file, &self->audit);
    if (r >= 0 && self->config->denial_summary >= 0)
        r = audit_start(self->config->denial_summary, &self->summary);
    return r;
}

/* Its lock keeps "wsfs held accept" out for as long as the worker can change what is held. */
static int open_held(struct supervisor *self, struct error *error)
{
    const struct workspace *workspace = self->workspace;
    if (!workspace->holds)
        return 0;
    int r = store_open(&self->store, &workspace->jail, workspace->path, true, error);
    if (r == 0)
        r = held_store_open(&self->held, &self->store, &workspace->jail, true, error);
    if (r == 0 && (r = held_store_share(&self->held)) < 0)
        return error_errno(error, r, "cannot lock the held changes");
    return r;
}

/* Does all that needs the process to have one thread. */
static int start(struct supervisor *self, struct mountpoint *mountpoint)
{
    struct error *error = &self->failure;
    process_raise_descriptor_limit();
    int r = catch_signals(self);
    if (r >= 0)
        r = control_listen(&self->control);
    if (r >= 0 && self->config->ends_when_unmounted)
        r = self->mount_table = or_errno(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    if (r < 0)
        return error_errno(error, r, "cannot start the supervisor");

    if (self->workspace->settings->audit) {
        self->audit_file = audit_open_file(self->workspace, error);
        if (self->audit_file < 0)
            return self->audit_file;
    }

    r = open_held(self, error);
    if (r == 0)
        r = recorder_open(&self->recorder, self->workspace, self->config, error);
    if (r == 0)
        r = attach_create(&self->mount, mountpoint, self->workspace, self->config, error);
    if (r < 0)
        return r;
    r = start_processes(self);
    return r < 0 ? error_errno(error, r, "cannot start the worker") : 0;
}

/* Ends the worker and the mount. A failure of the worker's explains any other. */
static void stop_serving(struct supervisor *self)
{
    struct error error;
    if (self->mode == SUPERVISOR_FOREGROUND && self->answered)
        process_notify("STOPPING=1");
    if (worker_stop(&self->worker, &error) < 0)
        self->failure = error;
    if (self->starter >= 0 && self->failure.code == 0)
        error_format(&self->failure, ECANCELED, "stopped before the mount answered");

    /* After a crash the mount stays, dead, so that nothing is written to the directory under it. */
    bool has_crashed = self->answered && self->failure.code != 0;
    self->mount.stays = self->mode == SUPERVISOR_ATTACHED
                            ? self->config->leaves_mount && getppid() == self->parent
                            : has_crashed;
    if (attach_remove(&self->mount, &error) < 0)
        log_error(&error);
    injector_stop(&self->injector);
    if (self->probe > 0) {
        kill(self->probe, SIGKILL);
        process_reap(self->probe, SECOND, NULL);
    }
}

static void summarise_busy_directories(struct supervisor *self)
{
    const struct fs_report *report = &self->worker.page->report;
    for (size_t i = 0; i < ARRAY_SIZE(report->busy) && report->busy[i].hash != 0; i++) {
        const struct busy_directory *busy = &report->busy[i];
        json_auto_t *record =
            json_pack("{ss% sI}", "busy", busy->path, strnlen(busy->path, sizeof busy->path),
                      "requests", (json_int_t)busy->requests);
        if (record)
            audit_write(self->summary, record);
    }
}

static void finish_records(struct supervisor *self)
{
    for (int i = 0; i < 16 && self->worker.page; i++) {
        take_denials(self);
        if (self->worker.output >= 0)
            relay_output(self);
    }
    denials_free(&self->denials);
    if (self->summary && self->worker.page)
        summarise_busy_directories(self);
    audit_stop(self->audit);
    audit_stop(self->summary);
}

int supervisor_run(struct supervisor *self, struct mountpoint *mountpoint)
{
    self->mount.fuse = self->signals = self->mount_table = self->audit_file = -1;
    self->worker = WORKER_NONE;
    self->injector = INJECTOR_NONE;
    self->control = CONTROL_NONE;
    self->recorder = RECORDER_NONE;
    self->store = STORE_NONE;
    self->held = HELD_STORE_NONE;
    self->denials = (struct denials){.emit = emit_record, .context = self};

    int started = start(self, mountpoint);
    mountpoint_close(mountpoint);
    int r = log_open(self->mode == SUPERVISOR_BACKGROUND);
    if (started == 0 && (r < 0 || (r = start_threads(self)) < 0))
        error_format_errno(&self->failure, r, "cannot start the supervisor");

    while (self->failure.code == 0 && !self->stopping)
        handle_events(self);

    stop_serving(self);
    held_store_close(&self->held);
    store_close(&self->store);
    finish_records(self);
    recorder_close(&self->recorder, self->answered);
    worker_free(&self->worker);
    if (self->failure.code != 0 && !tell_starter(self, &self->failure))
        log_error(&self->failure);
    log_close();

    control_close(&self->control);
    close_fd(&self->signals);
    close_fd(&self->mount_table);
    close_fd(&self->audit_file);
    return -self->failure.code;
}
