#include "work/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"

#define WORKER_DIED SIGUSR2
#define GRACE (2 * SECOND)

/* Returns one of the signals that a keeper heeds, or -1 at the deadline. */
static int await_signal(int64_t deadline)
{
    sigset_t heeded;
    int signal;

    sigemptyset(&heeded);
    sigaddset(&heeded, SIGCHLD);
    sigaddset(&heeded, KEEPER_END);
    sigaddset(&heeded, WORKER_DIED);
    do {
        struct timespec left = clock_until(deadline);

        signal = sigtimedwait(&heeded, NULL, &left);
    } while (signal < 0 && errno == EINTR);
    return signal;
}

static int become_job(const struct keeper_orders *orders, pid_t keeper)
{
    if (setpgid(0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != keeper ||
        dup2(orders->input, STDIN_FILENO) < 0 ||
        (orders->output >= 0 && dup2(orders->output, STDOUT_FILENO) < 0))
        return errno;
    sigprocmask(SIG_SETMASK, &orders->mask, NULL);
    execvp(orders->arguments[0], orders->arguments);
    return errno;
}

/* Returns the job's pid or a negative errno. A successful exec closes the pipe with no word. */
static pid_t start_job(const struct keeper_orders *orders)
{
    pid_t keeper = getpid();
    int ends[2], error = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;

    pid_t job = fork();

    if (job < 0)
        return -errno;
    if (job == 0) {
        error = become_job(orders, keeper);
        _exit(write(ends[1], &error, sizeof error) < 0 ? 126 : 127);
    }
    close(ends[1]);
    if (read(ends[0], &error, sizeof error) <= 0)
        return job;
    waitpid(job, NULL, 0);
    return -error;
}

static long parent_of(long pid)
{
    char text[256];

    snprintf(text, sizeof text, "/proc/%ld/stat", pid);

    int fd = open(text, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return 0;

    ssize_t size = read(fd, text, sizeof text - 1);

    close(fd);
    text[size > 0 ? size : 0] = '\0';

    /* "pid (command) S parent ...", where the command may hold anything. */
    const char *end = strrchr(text, ')');

    return end && strlen(end) > 4 ? strtol(end + 4, NULL, 10) : 0;
}

/* A /proc of another pid namespace would name the wrong processes. */
static bool proc_is_ours(void)
{
    char text[32] = "";

    return readlink("/proc/self", text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid();
}

/* Returns whether it reached any. */
static bool kill_children(void)
{
    DIR *processes = proc_is_ours() ? opendir("/proc") : NULL;
    bool reached = false;

    if (!processes)
        return false;
    for (struct dirent *entry; (entry = readdir(processes));) {
        long pid = strtol(entry->d_name, NULL, 10);

        if (pid > 0 && parent_of(pid) == getpid())
            reached |= kill((pid_t)pid, SIGKILL) == 0;
    }
    closedir(processes);
    return reached;
}

/* Reaps the dead, and returns whether any child lives. */
static bool has_children(void)
{
    pid_t pid;

    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid == 0;
}

/* Those that left the job's group become the keeper's children as their parents die. */
static void kill_family(pid_t job)
{
    if (has_children())
        kill(-job, SIGKILL);
    while (has_children() && kill_children())
        await_signal(clock_after(10 * MILLISECOND));
}

static void ask_to_end(pid_t job)
{
    int64_t deadline = clock_after(GRACE);

    kill(-job, SIGTERM);
    kill(-job, SIGCONT);
    while (has_children()) {
        int signal = await_signal(deadline);

        if (signal < 0 || signal == WORKER_DIED)
            return;
    }
}

static struct outcome await_job(pid_t job, int64_t deadline)
{
    for (int status;;) {
        int signal = await_signal(deadline);

        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == job)
                return (struct outcome){OUTCOME_EXITED, status};
        if (signal == WORKER_DIED)
            return (struct outcome){OUTCOME_LOST, 0};
        if (signal != SIGCHLD) {
            ask_to_end(job);
            return (struct outcome){signal < 0 ? OUTCOME_TIMED_OUT : OUTCOME_ENDED, 0};
        }
    }
}

struct outcome keeper_run(const struct keeper_orders *orders)
{
    /* In a session of its own, neither Ctrl-C nor a kill of the worker's group reaches it. */
    setsid();
    prctl(PR_SET_NAME, "job-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, WORKER_DIED);
    if (getppid() != orders->worker)
        return (struct outcome){OUTCOME_LOST, 0};

    pid_t job = start_job(orders);

    if (job < 0)
        return (struct outcome){OUTCOME_NOT_STARTED, -job};

    struct outcome outcome = await_job(job, clock_after(orders->timeout));

    /* What a successful job leaves running was meant to run. Anything else would race the retry. */
    if (outcome.kind != OUTCOME_EXITED || outcome.detail != 0)
        kill_family(job);
    return outcome;
}
