/*
 * Talking to systemd, if it is there: socket activation, readiness and the watchdog. These are a
 * few variables and one datagram, which systemd documents as stable, so no library is linked.
 */
#pragma once

#include <stdint.h>

/* The listening socket that was passed in, or -1. */
int service_listener(void);

/* Sends lines such as "READY=1". */
void service_notify(const char *state);

/* How often to send "WATCHDOG=1", or 0. */
uint64_t service_watchdog_ms(void);
