/*
 * emberq run: stands in for its command, with the same terminal, group, signals and status.
 *
 *   run --+-- the command
 *         +-- the witness
 *         +-- the warden --+-- emberqd
 *                          +-- the printer
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/signals.h"
#include "commands.h"
#include "format/buffer.h"
#include "program.h"
#include "run/printer.h"
#include "run/warden.h"
#include "run/witness.h"

/* As shells have them. */
#define STATUS_NOT_STARTED 126
#define STATUS_NOT_FOUND 127

/* What the command would have had without `run`. */
struct inheritance {
    sigset_t mask;
    sighandler_t on_child;
};

/* Job control stops and continues the whole group, and `run` with it. */
static sigset_t passed_signals(void)
{
    sigset_t set;

    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGTTIN);
    sigdelset(&set, SIGTTOU);
    sigdelset(&set, SIGCONT);
    return set;
}

/* So that a script can say `emberq` although it is not installed. */
static void offer_own_folder(void)
{
    struct program own = program_beside("");
    const char *folders = getenv("PATH");
    struct buffer path = {0};

    if (!folders || strlen(own.path) < 2 || program_exists("emberq"))
        return;
    buffer_printf(&path, "%s:%.*s", folders, (int)strlen(own.path) - 1, own.path);
    if (!path.failed)
        setenv("PATH", path.data, true);
    buffer_free(&path);
}

static _Noreturn void become_command(char **command, const char *folder,
                                     const struct inheritance *inheritance)
{
    offer_own_folder();
    signal(SIGCHLD, inheritance->on_child);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    if (setenv("EMBERQ_DIR", folder, true) == 0 && setenv("EMBERQ_LOG", RUN_LOG, true) == 0)
        execvp(command[0], command);

    int error = errno;
    bool missing = strchr(command[0], '/') ? error == ENOENT : !program_exists(command[0]);

    _exit(report(missing ? STATUS_NOT_FOUND : STATUS_NOT_STARTED, "cannot run '%s': %s", command[0],
                 program_failure(command[0], error)));
}

static void pass_on(int signal, pid_t command, const struct witness *witness)
{
    sigset_t same = signals_only(signal);

    if (!witness_saw(witness, signal) || getpgid(command) != getpgrp()) {
        kill(command, signal);
        return;
    }

    /* timeout(1) signals its child first, and then the group. */
    sigtimedwait(&same, NULL, &(struct timespec){0});
}

/* Returns the command's wait status. As pid 1 of a container, it also reaps everybody's orphans. */
static int attend(pid_t command)
{
    sigset_t passed = passed_signals();
    struct witness witness = witness_start();

    for (int status;;) {
        int signal = sigwaitinfo(&passed, NULL);

        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (pid == command) {
                witness_dismiss(&witness);
                return status;
            }
        }
        if (signal > 0 && signal != SIGCHLD)
            pass_on(signal, command, &witness);
    }
}

/* Whether it has come while there was no command to take it. */
static bool is_pending(int signal)
{
    return signals_is_pending(signal) && !signals_is_ignored(signal);
}

/* Returns an exit status, or a negative signal. */
static int run_in(const char *folder, char **words, const struct inheritance *inheritance)
{
    static const int stops[] = {SIGHUP, SIGINT, SIGTERM};

    for (size_t i = 0; i < sizeof stops / sizeof *stops; i++)
        if (is_pending(stops[i]))
            return -stops[i];

    pid_t command = program_fork();

    if (command == 0)
        become_command(words, folder, inheritance);
    if (command < 0)
        return report(STATUS_NOT_STARTED, "cannot run '%s': %s", words[0], strerror(errno));

    int status = attend(command);

    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static int run_run(const struct settings *settings)
{
    struct inheritance inheritance = {.on_child = signal(SIGCHLD, SIG_DFL)};
    sigset_t passed = passed_signals();
    struct warden warden;

    sigprocmask(SIG_BLOCK, &passed, &inheritance.mask);
    if (warden_start(&warden, settings))
        return STATUS_FAILED;

    int end = run_in(warden.scratch.path, settings->operands, &inheritance);

    warden_dismiss(&warden);
    if (end >= 0 && !is_pending(SIGINT))
        return end;
    prctl(PR_SET_DUMPABLE, 0); /* only the command's core is of use */
    signals_die_of(end < 0 ? -end : SIGINT);
}

const struct command run_command = {
    .name = "run",
    .usage = "[OPTION...] -- COMMAND [ARG...]",
    .summary = "run a command with a daemon of its own",
    .details = "For a batch job, a container or a first try. The daemon gets a new folder in\n"
               "/dev/shm, or in --dir, and $EMBERQ_DIR names it. Signals go to the command, and\n"
               "its status is that of run. Then the daemon and its queues are removed, even if\n"
               "run is killed. What the command logs to $EMBERQ_LOG is printed on stderr as it\n"
               "comes, and the rest of it when the command has ended.\n",
    .examples = "  emberq run -- ./solver\n"
                "  emberq run -- sh -c 'emberq push jobs hello; emberq pop jobs'\n"
                "  emberq run -- bash\n",
    .options = WITH(MAX_MEMORY),
    .operands = A_COMMAND,
    .run = run_run,
};
