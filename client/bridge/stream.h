/* The stream and its consumer: finds them, makes what is missing and checks what is not. */
#pragma once

#include "bridge/link.h"

struct stream {
    size_t max_message;

    /* For `out`. */
    char subject[NATS_NAME_MAX + 1];

    /* For `in`: the consumer's settings. A limit of 0 is none. */
    int64_t ack_wait;
    int64_t most_pulled;
    int64_t most_pulled_bytes;
    int64_t longest_pull;
};

/* With `first`, it says where an existing one differs from what the options ask. */
int stream_prepare(struct stream *stream, struct link *link, const struct plan *plan, bool first);
