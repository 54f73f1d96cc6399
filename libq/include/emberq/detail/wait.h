/* The timeout and the back-off of one wait, on a device or on the host. */
#ifndef EMBERQ_DETAIL_WAIT_H
#define EMBERQ_DETAIL_WAIT_H

#include <emberq/detail/platform.h>

struct emberq_wait {
    emberq_i64 timeout;
    emberq_u64 started; /* read at the first pause, so that a call that never waits is spared */
    emberq_u64 slept;
};

/* Returns 0 while there is time left, and then the error to give. */
EMBERQ_DEVICE_FN int emberq_wait_verdict(const struct emberq_wait *wait)
{
    if (wait->timeout == 0)
        return -EAGAIN;
    if (wait->timeout < 0 || wait->slept == 0)
        return 0;

    emberq_u64 now = emberq_raw_clock();
    emberq_u64 waited = now ? now - wait->started : wait->slept;

    return (emberq_i64)waited >= wait->timeout ? -ETIMEDOUT : 0;
}

/* A pause is an eighth of the wait so far, so backing off adds no more than that to a delay. */
EMBERQ_DEVICE_FN void emberq_wait_pause(struct emberq_wait *wait)
{
    emberq_u64 pause = EMBERQ_SHORTEST_PAUSE_NS + wait->slept / 8;

    if (pause > EMBERQ_LONGEST_PAUSE_NS)
        pause = EMBERQ_LONGEST_PAUSE_NS;
    if (wait->slept == 0 && wait->timeout > 0)
        wait->started = emberq_raw_clock();
    wait->slept += pause;
    emberq_raw_sleep((emberq_u32)pause);
}

#endif
