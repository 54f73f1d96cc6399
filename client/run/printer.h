/*
 * The printer is the process that copies a run's log to stderr. It is the warden's child, so it
 * outlives whatever kills the command. It ends when the log is deleted, with all of it printed.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define RUN_LOG "run.log"

/* Has a printer skip to the last lines. */
#define PRINTER_HURRY SIGUSR1

/*
 * Starts a printer, if the log's file is another than `*printed`. It has the log open by the time
 * that this returns, unless the result is false: then the daemon has not answered in `patience`.
 */
bool printer_look(ino_t *printed, const char *folder, int64_t patience, int lifeline);

/* report() from a process of its own. The log may have filled stderr, and the warden must go on. */
__attribute__((format(printf, 2, 3))) void printer_say(int lifeline, const char *format, ...);
