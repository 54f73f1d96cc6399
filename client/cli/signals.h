/*
 * Puts off SIGINT, SIGTERM, SIGHUP and SIGTSTP until a command has no message in its hands, at no
 * system call per message.
 *
 * A handler notes the signal and interrupts the queue's wait. The signal may land just before a
 * blocking call, so a timer then ticks, ending such calls with EINTR, until the command has looked.
 * The same ticks tell a blocked write from a quick one.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include <emberq/emberq.h>

#define SIGNALS_TICK_MS 25

void signals_catch(emberq *queue);

/* Call before closing that queue. */
void signals_forget_queue(void);

/* How many signals have asked the command to stop. */
int signals_stops(void);

/* The same, where the command pins no ring: first carries out a pending Ctrl-Z. */
int signals_checkpoint(void);

/* Dies of a signal, so that a calling shell stops too; the second, of that which asked to stop. */
_Noreturn void signals_die_of(int signal);
_Noreturn void signals_die(void);

bool signals_is_ignored(int signal);
bool signals_is_pending(int signal);

/* The set of just this one. */
sigset_t signals_only(int signal);

/* Turns the ticks on or off, and returns how many there have been. */
unsigned signals_tick(bool on);

/* Makes a signal interrupt system calls and nothing more. Unlike SIG_IGN, exec undoes it. */
void signals_disarm(int signal);
