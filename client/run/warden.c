#include "run/warden.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/signals.h"
#include "clock.h"
#include "program.h"
#include "run/printer.h"

/* A daemon that is killed more often than this is not started again. */
#define MOST_RESTARTS 100
#define LOOK_MS 250

struct post {
    const struct settings *settings;
    struct scratch scratch;
    emberq_options options; /* to reach the daemon */
    pid_t daemon;           /* 0 if there is none */
    int restarts;
    ino_t printed;      /* the last log that has got a printer */
    emberq_stats *left; /* the queues, as they were at the end */
};

/* Signals stay blocked: when a scheduler warns every process, the command still needs its daemon.
 */
static _Noreturn void become_daemon(const struct post *post)
{
    struct program daemon = program_beside("emberqd");
    char limit[48];

    snprintf(limit, sizeof limit, "--max-memory=%" PRIu64, post->settings->max_memory);
    unsetenv("NOTIFY_SOCKET");
    execlp(daemon.path, "emberqd", "--quiet", "--dir", post->scratch.path,
           post->settings->max_memory ? limit : NULL, NULL);
    _exit(report(STATUS_FAILED, "cannot run %s: %s", daemon.path, strerror(errno)));
}

static void start_daemon(struct post *post)
{
    pid_t child = program_fork();

    if (child == 0)
        become_daemon(post);
    if (child < 0)
        report(STATUS_FAILED, "cannot start the daemon: %s", strerror(errno));
    post->daemon = child > 0 ? child : 0;
}

/* Returns the signal that has killed the daemon, if one has. */
static int reap_daemon(struct post *post)
{
    int status;

    if (!post->daemon || waitpid(post->daemon, &status, WNOHANG) <= 0)
        return 0;
    post->daemon = 0;
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

/* A daemon that fails says why, unless it was killed. */
static bool await_daemon(struct post *post, int lifeline)
{
    while (post->daemon && !poll(&(struct pollfd){lifeline, POLLIN, 0}, 1, 1)) {
        emberq_stats *none;

        if (emberq_list(&none, &post->options) == 0)
            return true;

        int signal = reap_daemon(post);

        if (signal)
            report(STATUS_FAILED, "the daemon died as it started: %s", strsignal(signal));
    }
    return false;
}

static void replace_dead_daemon(struct post *post, int lifeline)
{
    int signal = reap_daemon(post);

    if (!signal)
        return;
    printer_say(lifeline, "the daemon died of signal %d (%s); %s", signal, strsignal(signal),
                post->restarts < MOST_RESTARTS ? "starting another" : "giving up");
    if (post->restarts++ < MOST_RESTARTS)
        start_daemon(post);
}

/* In short tries, since the daemon may have died, and only the warden can start another. */
static void find_log(struct post *post, int lifeline)
{
    for (int64_t patience = 50 * MILLISECOND; post->daemon && patience < 4 * SECOND;
         patience *= 2) {
        if (printer_look(&post->printed, post->scratch.path, patience, lifeline))
            return;
        replace_dead_daemon(post, lifeline);
    }
}

/* It looks for the log when a file gets its name, and now and then in case it cannot be told. */
static void keep_daemon(struct post *post, int lifeline)
{
    sigset_t child = signals_only(SIGCHLD);
    struct pollfd events[] = {
        {lifeline, POLLIN, 0},
        {signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0},
        {inotify_init1(IN_CLOEXEC | IN_NONBLOCK), POLLIN, 0},
    };
    char news[4096];

    inotify_add_watch(events[2].fd, post->scratch.path, IN_MOVED_TO);
    while (!events[0].revents) {
        replace_dead_daemon(post, lifeline);
        find_log(post, lifeline);
        poll(events, 3, LOOK_MS);
        for (int i = 1; i < 3; i++)
            while (events[i].revents && read(events[i].fd, news, sizeof news) > 0)
                continue;
    }
}

static void report_unread(const emberq_stats *queues)
{
    for (const emberq_stats *queue = queues; queue; queue = queue->next) {
        uint64_t count = queue->messages + queue->held;

        if (queue->calls)
            report(STATUS_DONE, "the run is over, and ends %" PRIu64 " call%s in flight in '%s'",
                   queue->calls, plural(queue->calls), queue->name);
        else if (count && !queue->kind)
            report(STATUS_DONE, "the run is over, and drops %" PRIu64 " message%s left in '%s'",
                   count, plural(count), queue->name);
        else if (count && queue->kind == EMBERQ_KIND_LOG && strcmp(queue->name, RUN_LOG) != 0)
            report(STATUS_DONE,
                   "the run is over, and drops the log '%s'; it prints only the one that it names "
                   "in $EMBERQ_LOG",
                   queue->name);
    }
}

/*
 * Listing the queues has the daemon note who has died. Deleting them ends the printers, and the
 * waits of whatever the command has left running.
 */
static void end_daemon(struct post *post, int lifeline)
{
    char *reply = NULL;

    if (post->daemon)
        kill(post->daemon, SIGCONT);
    find_log(post, lifeline);
    if (!post->daemon)
        return;
    emberq_list(&post->left, &post->options);
    if (emberq_control(&reply, "{\"request\":\"stop\",\"remove\":true}", &post->options) < 0)
        kill(post->daemon, SIGKILL);
    free(reply);
    waitpid(post->daemon, NULL, 0);
}

static int stand_guard(const struct settings *settings, int lifeline)
{
    const char *parent = settings->library.dir ? settings->library.dir : "/dev/shm";
    struct post post = {.settings = settings, .options = EMBERQ_OPTIONS_INIT};

    /* In a session of its own, a kill of the job's group does not reach it. */
    setsid();
    scratch_sweep(parent);
    if (scratch_make(&post.scratch, parent))
        return STATUS_FAILED;
    program_rename("run-warden");
    post.options.dir = post.scratch.path;
    start_daemon(&post);
    if (await_daemon(&post, lifeline) &&
        send(lifeline, &post.scratch, sizeof post.scratch, MSG_NOSIGNAL) > 0)
        keep_daemon(&post, lifeline);
    end_daemon(&post, lifeline);
    scratch_remove(&post.scratch);
    close(lifeline);
    while (wait(NULL) > 0)
        continue;
    report_unread(post.left);
    emberq_stats_free(post.left);
    return STATUS_DONE;
}

int warden_start(struct warden *warden, const struct settings *settings)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (warden->pid = fork()) < 0)
        return report(STATUS_FAILED, "cannot start the daemon: %s", strerror(errno));
    if (warden->pid == 0) {
        close(ends[0]);
        _exit(stand_guard(settings, ends[1]));
    }
    close(ends[1]);
    warden->lifeline = ends[0];
    if (recv(ends[0], &warden->scratch, sizeof warden->scratch, MSG_WAITALL) ==
        sizeof warden->scratch)
        return STATUS_DONE;
    waitpid(warden->pid, NULL, 0);
    return STATUS_FAILED;
}

/* Gives the signals that ask `run` to stop, and takes those of them that are pending. */
static sigset_t take_stops(sigset_t *taken)
{
    static const int stops[] = {SIGHUP, SIGINT, SIGTERM};
    sigset_t heeded;

    sigemptyset(&heeded);
    sigemptyset(taken);
    for (size_t i = 0; i < sizeof stops / sizeof *stops; i++)
        if (!signals_is_ignored(stops[i]))
            sigaddset(&heeded, stops[i]);
    for (int signal; (signal = sigtimedwait(&heeded, NULL, &(struct timespec){0})) > 0;)
        sigaddset(taken, signal);
    return heeded;
}

/*
 * Whoever reads stderr may have stopped, so a signal that asks `run` to stop ends the wait for the
 * printers. One from before this call does not: that was for the command. Either stays pending.
 * A first Ctrl-C only hurries them, since the last lines are what its user is waiting for.
 */
void warden_dismiss(const struct warden *warden)
{
    sigset_t taken;
    sigset_t awaited = take_stops(&taken);
    int status = 0;
    pid_t ended;

    shutdown(warden->lifeline, SHUT_WR);
    recv(warden->lifeline, &(char){0}, 1, 0);
    sigaddset(&awaited, SIGCHLD);
    for (bool has_hurried = false; !(ended = waitpid(warden->pid, &status, WNOHANG));) {
        int signal = sigwaitinfo(&awaited, NULL);

        if (signal == SIGINT && !has_hurried) {
            has_hurried = true;
            sigaddset(&taken, signal);
            kill(-warden->pid, PRINTER_HURRY);
        } else if (signal > 0 && signal != SIGCHLD) {
            if (signal == SIGINT)
                kill(warden->pid, SIGKILL);
            raise(signal);
            break;
        }
    }
    if (ended < 0 || status)
        scratch_remove(&warden->scratch);
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&taken, signal) > 0)
            raise(signal);
}
