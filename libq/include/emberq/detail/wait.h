/* The timeout and the back-off of one wait, on a device or on the host. */
#ifndef EMBERQ_DETAIL_WAIT_H
#define EMBERQ_DETAIL_WAIT_H

#include <emberq/detail/platform.h>

/* Pauses are counted up to here. */
#define EMBERQ_MANY_PAUSES 1000U

struct emberq_wait {
    emberq_i64 timeout;
    emberq_u64 deadline; /* set after the first try, so that a call that never waits is spared */
    emberq_u32 pauses;
};

EMBERQ_INLINE struct emberq_wait emberq_wait_begin(emberq_i64 timeout)
{
    struct emberq_wait wait = {timeout, 0, 0};

    return wait;
}

/* After a try that has failed: returns 0 while there is time left, and then the error to give. */
EMBERQ_INLINE int emberq_wait_verdict(struct emberq_wait *wait)
{
    if (wait->timeout <= 0)
        return wait->timeout ? 0 : -EAGAIN;

    emberq_u64 now = emberq_raw_clock();

    if (wait->pauses == 0)
        wait->deadline = now + (emberq_u64)wait->timeout;
    return (emberq_i64)(now - wait->deadline) >= 0 ? -ETIMEDOUT : 0;
}

/* Every eighth pause doubles, so backing off adds about an eighth of the wait so far to a delay. */
EMBERQ_INLINE void emberq_wait_pause(struct emberq_wait *wait, emberq_u32 longest)
{
    emberq_u32 pause = EMBERQ_SHORTEST_PAUSE_NS << (wait->pauses < 120 ? wait->pauses / 8 : 15);

    pause = pause < longest ? pause : longest;
    wait->pauses += wait->pauses < EMBERQ_MANY_PAUSES;
#ifdef EMBERQ_CLOCK_IS_STUCK
    wait->deadline -= pause;
#endif
    emberq_raw_sleep(pause);
}

#endif
