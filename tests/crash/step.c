/*
 * What STEP() does in a build with EMBERQ_CRASH_POINTS. The environment decides:
 *
 *   EMBERQ_STEPS=push_announced:1:stop,push_lost:2:kill
 *       stop at the first arrival at one step, and die at the second arrival at another
 *   EMBERQ_STEP_FD=7
 *       report each arrival there, as "NAME pass", "NAME stop" or "NAME kill", before acting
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
static int report_fd = -1;

__attribute__((constructor)) static void read_environment(void)
{
    static char text[256];
    const char *fd = getenv("EMBERQ_STEP_FD");
    const char *steps = getenv("EMBERQ_STEPS");
    char *rest = steps && *steps ? strncpy(text, steps, sizeof text - 1) : NULL;

    if (fd)
        report_fd = (int)strtol(fd, NULL, 10);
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

void step_reach(const char *name)
{
    int saved = errno;
    int signal = 0;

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
