/*
 * SIGINT, SIGTERM and SIGHUP: the first asks for an orderly end, and a second is fatal. A thread of
 * its own takes them, because libnats takes an interrupted system call for a broken connection.
 */
#pragma once

#include <stdbool.h>

#include <emberq/emberq.h>

/* Call before libnats has made any thread. Returns a status. A signal interrupts the queue. */
int stop_watch(emberq *queue);

/* Call before closing that queue. */
void stop_unwatch(void);

bool stop_is_asked(void);

/* Sleeps until the deadline, or until a stop is asked. */
void stop_nap(int64_t deadline);
