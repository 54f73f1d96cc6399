/*
 * What STEP() and GUARD() do in a build with EMBERQ_CRASH_POINTS. The environment decides:
 *
 *   EMBERQ_STEPS=push_announced:1:stop,push_lost:2:kill
 *       stop at the first arrival at one step, and die at the second arrival at another
 *   EMBERQ_STEP_FD=7
 *       report each arrival there, as "NAME pass", "NAME stop" or "NAME kill", before acting
 *   EMBERQ_STOP_FD=8
 *       stop at whichever step that file names at the time
 *   EMBERQ_WITHOUT=head_names_winner
 *       take that guard out
 */
#include "core/step.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/sync.h"

#define TRAPS_MAX 4

struct trap {
    const char *name;
    long countdown;
    int signal;
};

static struct trap traps[TRAPS_MAX];
static int report_fd;
static int stop_fd;
static const char *without;

static int named_fd(const char *variable)
{
    const char *fd = getenv(variable);

    return fd ? (int)strtol(fd, NULL, 10) : -1;
}

__attribute__((constructor)) static void read_environment(void)
{
    static char text[256];
    const char *steps = getenv("EMBERQ_STEPS");
    char *rest = steps && *steps ? strncpy(text, steps, sizeof text - 1) : NULL;

    report_fd = named_fd("EMBERQ_STEP_FD");
    stop_fd = named_fd("EMBERQ_STOP_FD");
    without = getenv("EMBERQ_WITHOUT");
    for (struct trap *trap = traps; rest; trap++) {
        char *words = strsep(&rest, ",");
        const char *name = strsep(&words, ":");
        long arrival = words ? strtol(words, &words, 10) : 0;

        if (trap == traps + TRAPS_MAX || arrival < 1 ||
            (strcmp(words, ":kill") != 0 && strcmp(words, ":stop") != 0)) {
            fprintf(stderr, "EMBERQ_STEPS takes up to %d of NAME:N:kill or NAME:N:stop\n",
                    TRAPS_MAX);
            _exit(2);
        }
        *trap = (struct trap){name, arrival, words[1] == 'k' ? SIGKILL : SIGSTOP};
    }
}

bool guard_is_on(const char *name)
{
    return !without || strcmp(without, name) != 0;
}

static bool is_stop(const char *name)
{
    char stop[64] = "";

    return stop_fd >= 0 && pread(stop_fd, stop, sizeof stop - 1, 0) > 0 && !strcmp(stop, name);
}

void step_reach(const char *name)
{
    int saved = errno;
    int signal = is_stop(name) ? SIGSTOP : 0;

    for (struct trap *trap = traps; trap < traps + TRAPS_MAX && trap->name; trap++)
        if (!strcmp(trap->name, name) && fetch_add(&trap->countdown, -1) == 1)
            signal = trap->signal;
    if (report_fd >= 0)
        dprintf(report_fd, "%s %s\n", name, !signal ? "pass" : signal == SIGKILL ? "kill" : "stop");

    /* To this thread, which could otherwise run on while another one takes the signal. */
    if (signal)
        raise(signal);
    errno = saved;
}
