/* The timeout and the back-off of one wait, on a device or on the host. */
#ifndef EMBERQ_DETAIL_WAIT_H
#define EMBERQ_DETAIL_WAIT_H

#include <emberq/detail/platform.h>

struct emberq_wait {
    emberq_i64 timeout;
    emberq_u64 deadline; /* set after the first try, so that a call that never waits is spared */
    emberq_u32 pause;    /* the last one, or 0 */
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

    if (wait->pause == 0)
        wait->deadline = now + (emberq_u64)wait->timeout;
    return (emberq_i64)(now - wait->deadline) >= 0 ? -ETIMEDOUT : 0;
}

/* A pause is an eighth of the wait so far, so backing off adds no more than that to a delay. */
EMBERQ_INLINE void emberq_wait_pause(struct emberq_wait *wait, emberq_u32 longest)
{
    wait->pause = wait->pause ? wait->pause + wait->pause / 8 : EMBERQ_SHORTEST_PAUSE_NS;
    if (wait->pause > longest)
        wait->pause = longest;
#ifdef EMBERQ_CLOCK_IS_STUCK
    wait->deadline -= wait->pause;
#endif
    emberq_raw_sleep(wait->pause);
}

#endif
