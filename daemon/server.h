/* The event loop: new connections, signs of death, the regular sweep, signals and the watchdog. */
#pragma once

#include "store.h"

/* Serves until SIGTERM or SIGINT. Calls `ready` once it would. Returns 0 or a negative errno. */
int server_run(struct store *store, int listener, void (*ready)(void *context), void *context);
