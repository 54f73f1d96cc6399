/*
 * The printer is the process that copies a run's log to stderr. It is the warden's child, so it
 * outlives whatever kills the command. It ends when the log is deleted, with all of it printed.
 */
#pragma once

#include <sys/types.h>

#include <emberq/emberq.h>

#define RUN_LOG "run.log"

/* How often to look whether the command has made its log. */
#define PRINTER_LOOK_MS 25

/*
 * Starts a printer, if the log's file is another than `*printed`. It has the log open by the time
 * that this returns. `options` names the daemon's folder.
 */
void printer_look(ino_t *printed, const emberq_options *options, int lifeline);

/* report() from a process of its own. The log may have filled stderr, and the warden must go on. */
__attribute__((format(printf, 2, 3))) void printer_say(int lifeline, const char *format, ...);
