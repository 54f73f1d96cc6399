/* Deadlines, in the library's nanoseconds. */
#pragma once

#include "common/clock.h"

#define MILLISECOND 1000000L
#define SECOND 1000000000L

/* The time `duration` from now. A negative duration never ends. */
static inline int64_t clock_after(int64_t duration)
{
    return deadline_after(monotonic_ns(), duration);
}

static inline struct timespec clock_until(int64_t deadline)
{
    int64_t left = deadline - monotonic_ns();

    return left > 0 ? (struct timespec){left / SECOND, left % SECOND} : (struct timespec){0};
}
