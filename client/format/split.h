/* The inner loop of `push`: cuts many short lines with no call and few branches for each. */
#pragma once

#include <stdbool.h>

#include <emberq/emberq.h>

struct split {
    const char *at; /* moves past each message */
    const char *end;
    char terminator; /* a CR before an LF goes with it */
    size_t limit;
    bool skip_empty;
    uint64_t cut; /* counts the messages, skipped ones too */
};

/* Returns up to `capacity` messages. It leaves one that is over the limit, and the last few. */
size_t split_messages(struct split *split, emberq_slice *messages, size_t capacity);
