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

/* A sleep on the waiter's own bell, which no other process rings. */
static void rest(struct waiter *waiter, int64_t rest_ns, int64_t deadline)
{
    int64_t left = earlier(rest_ns, deadline - monotonic_ns());

    if (left <= 0)
        return;

    uint32_t key = bell_arm(&waiter->bell);

    if (!load_seq_cst(&waiter->interrupted))
        bell_sleep(&waiter->bell, key, left);
}

static int sleep_until(struct waiter *waiter, const struct wait *wait, int64_t deadline)
{
    int64_t nap = 0;

    for (;;) {
        STEP(sleep_due);

        uint32_t key = bell_arm(wait->bell);
        int result = GUARD(look_after_arming) ? wait->attempt(wait->context) : -EAGAIN;

        if (result != -EAGAIN)
            return result;
        if (take_interrupt(waiter))
            return -EINTR;

        int64_t left = deadline == INT64_MAX ? INT64_MAX : deadline - monotonic_ns();

        if (left <= 0)
            return -ETIMEDOUT;
        nap = pace_nap(wait->wake(wait->context), nap);
        if (nap >= 0)
            left = earlier(nap, left);
        bell_sleep(wait->bell, key, left == INT64_MAX ? -1 : left);

        bool has_rung = load_relaxed(wait->bell) != key;

        if (has_rung)
            nap = 0;

        /* Before arming again, which would cost the other side a needless wake. */
        result = wait->attempt(wait->context);
        if (result == -EAGAIN && has_rung && wait->rest_ns) {
            rest(waiter, wait->rest_ns(wait->context), deadline);
            result = wait->attempt(wait->context);
        }
        if (result != -EAGAIN)
            return result;
    }
}

int waiter_wait(struct waiter *waiter, const struct wait *wait, int64_t timeout_ns)
{
    int result = -EAGAIN;
    int64_t now = monotonic_ns();
    int64_t deadline = deadline_after(now, timeout_ns);

    if (waiter->pace.is_busy)
        return poll_until(waiter, wait, deadline);
    if (wait->spins && !load_relaxed(&waiter->interrupted)) {
        int64_t spin_ns = pace_spin(&waiter->pace);

        if (spin_ns && wait->lull_ns)
            pause_until(earlier(now + wait->lull_ns, deadline));
        if (spin_ns)
            result = spin(wait, earlier(now + spin_ns, deadline));
        pace_note_spin(&waiter->pace, result != -EAGAIN);
    }
    return result == -EAGAIN ? sleep_until(waiter, wait, deadline) : result;
}

int waiter_run(struct waiter *waiter, const struct wait *wait, int64_t timeout_ns)
{
    int result = wait->attempt(wait->context);

    return result == -EAGAIN && timeout_ns ? waiter_wait(waiter, wait, timeout_ns) : result;
}

void waiter_interrupt(struct waiter *waiter, struct file *file)
{
    store_seq_cst(&waiter->interrupted, 1);
    bell_ring(&waiter->bell);
    bell_ring(&file->shared->readable);
    bell_ring(&file->shared->writable);
}
