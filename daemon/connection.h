/*
 * One client's socket. It has at most one request and one reply at a time, and is not read while it
 * has either, so a client that never reads costs little and holds nobody else up.
 */
#pragma once

#include <uv.h>

#include "store.h"

/* All that are open. */
struct connections {
    uv_loop_t *loop;
    struct store *store;
    struct connection *first;
    uv_async_t next_step; /* to be answered with connections_resume() */
};

/* Takes over an accepted socket, which must not block. */
void connections_add(struct connections *connections, int socket);

/* Gives each request that is in progress its next step. */
void connections_resume(struct connections *connections);

/* Closes those that were kept only for descriptors that have since been taken. */
void connections_sweep(struct connections *connections);

/* They are freed when the loop next runs. */
void connections_close(struct connections *connections);
