/* Taking and settling on a call queue. Programs see requests without their envelopes. */
#pragma once

#include "api/handle.h"

/* As reader_take(). A pop takes one request, whose caller then has no reply. */
int serve_take(struct reader *reader, struct want *want);

/* As holdings_settle(). */
int serve_settle(struct holdings *holdings, const emberq_message *requests, size_t count,
                 int verdict);

/* Moves the messages' fronts out by `bytes`: over the envelope for the core, and back again. */
static inline void serve_widen(emberq_message *messages, size_t count, ptrdiff_t bytes)
{
    for (size_t i = 0; i < count; i++) {
        messages[i].data = (const char *)messages[i].data - bytes;
        messages[i].size += bytes;
    }
}
