/* The one clock that deadlines and ages are measured on. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A signal does not cut it short. */
static inline void nap_until(int64_t time)
{
    struct timespec until = {time / 1000000000, time % 1000000000};

    while (monotonic_ns() < time)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* INT64_MAX, which never comes, for a negative timeout. */
static inline int64_t deadline_after(int64_t now, int64_t timeout_ns)
{
    return timeout_ns < 0 || timeout_ns > INT64_MAX - now ? INT64_MAX : now + timeout_ns;
}
