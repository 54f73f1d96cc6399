/*
 * The warden is the process that makes a run's folder, keeps a daemon in it and a printer at its
 * log, and removes them. It does so when its socket to `run` closes, which needs no last act of a
 * `run` that is killed.
 */
#pragma once

#include <sys/types.h>

#include "cli/options.h"
#include "run/scratch.h"

struct warden {
    pid_t pid;
    int lifeline;
    struct scratch scratch;
};

/* Call with signals blocked. Returns a status, once the daemon serves or all has been undone. */
int warden_start(struct warden *warden, const struct settings *settings);

/* Returns when nothing is left, and the log has been printed or a signal has said not to wait. */
void warden_dismiss(const struct warden *warden);
