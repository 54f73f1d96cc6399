#include "api/waiter.h"

#include <errno.h>

#include "common/clock.h"

#define ATTEMPTS_PER_CLOCK 16

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int spin(const struct wait *wait, int64_t until)
{
    do {
        for (int attempt = 0; attempt < ATTEMPTS_PER_CLOCK; attempt++) {
            cpu_relax();

            int result = wait->attempt(wait->context);

            if (result != -EAGAIN)
                return result;
        }
    } while (monotonic_ns() < until);
    return -EAGAIN;
}

static bool take_interrupt(struct waiter *waiter)
{
    return load_seq_cst(&waiter->interrupted) && exchange(&waiter->interrupted, 0);
}

static int poll_until(struct waiter *waiter, const struct wait *wait, int64_t deadline)
{
    for (;;) {
        int result = wait->attempt(wait->context);

        if (result != -EAGAIN)
            return result;
        if (take_interrupt(waiter))
            return -EINTR;
        if (deadline != INT64_MAX && monotonic_ns() >= deadline)
            return -ETIMEDOUT;
        cpu_relax();
    }
}

static int sleep_until(struct waiter *waiter, struct wait *wait, int64_t deadline)
{
    for (int64_t nap = 0;;) {
        STEP(sleep_due);

        uint32_t key = bell_arm(wait->bell);
        int result = GUARD(look_after_arming) ? wait->attempt(wait->context) : -EAGAIN;

        if (result != -EAGAIN)
            return result;
        if (take_interrupt(waiter))
            return -EINTR;

        int64_t now = monotonic_ns();

        if (now >= deadline)
            return -ETIMEDOUT;
        nap = pace_nap(wait->wake(wait->context), wait->was_woken ? 0 : nap, wait->crowd);
        wait->was_woken = bell_sleep(wait->bell, key, wait->band ? wait->band : BELL_OUT_OF_LINE,
                                     earlier(deadline_after(now, nap), deadline));

        /* Before arming again, which would cost the other side a needless wake. */
        result = wait->attempt(wait->context);
        if (result != -EAGAIN)
            return result;
    }
}

int waiter_wait(struct waiter *waiter, struct wait *wait, int64_t timeout_ns)
{
    int result = -EAGAIN;
    int64_t now = monotonic_ns();
    int64_t deadline = deadline_after(now, timeout_ns);

    if (waiter->pace.is_busy)
        return poll_until(waiter, wait, deadline);
    if (wait->spins && !load_relaxed(&waiter->interrupted)) {
        int64_t spin_ns = pace_spin(&waiter->pace);

        if (spin_ns)
            result = spin(wait, earlier(now + spin_ns, deadline));
        pace_note_spin(&waiter->pace, result != -EAGAIN);
    }
    if (result == -EAGAIN) {
        store_seq_cst(&waiter->sleeps_on, wait->bell);
        result = sleep_until(waiter, wait, deadline);
        store_relaxed(&waiter->sleeps_on, NULL);
    }
    return result;
}

int waiter_run(struct waiter *waiter, struct wait *wait, int64_t timeout_ns)
{
    int result = wait->attempt(wait->context);

    return result == -EAGAIN && timeout_ns ? waiter_wait(waiter, wait, timeout_ns) : result;
}

void waiter_interrupt(struct waiter *waiter)
{
    store_seq_cst(&waiter->interrupted, 1);

    uint32_t *bell = load_seq_cst(&waiter->sleeps_on);

    if (bell)
        bell_wake(bell);
}
