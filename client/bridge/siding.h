/*
 * Where `out` puts a message that is too large for the stream. It goes on to the dead-letter queue
 * at once if it can. If not it waits here, still held but in a tray, so that the rest can pass.
 */
#pragma once

#include "bridge/bridge.h"

struct siding {
    struct bridge *bridge;
    emberq_message *messages; /* room for a window of them */
    size_t count;
    size_t bytes;
    int64_t next_try;
};

/* Takes over a held message. */
void siding_add(struct siding *siding, const emberq_message *message);

/* Tries the dead-letter queue again, if it is time to. */
void siding_retry(struct siding *siding);

/* Whether so much is waiting that the queue has to push back. */
bool siding_is_full(const struct siding *siding);
