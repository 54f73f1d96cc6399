#include "api/waiter.h"

#include <errno.h>

#include "common/clock.h"
#include "core/bell.h"

/* About what a sleep and a wake would cost. */
#define SPIN_NS 30000
#define ATTEMPTS_PER_CLOCK 16

#define LULL_MAX_NS 30000
#define MEETINGS_APART_NS 5000

#define FIRST_NAP_NS 100000

/*
 * Spinning is wasted while the other side is slow or needs this core. After a few misses only every
 * so many waits spin, ever fewer, to notice when that changes.
 */
static bool spin_is_due(uint32_t misses)
{
    return misses < 4 || (misses & (misses - 1)) == 0 || misses % 256 == 0;
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void pause_until(int64_t time)
{
    while (monotonic_ns() < time)
        cpu_relax();
}

int64_t waiter_lull(const struct view *view, size_t lent)
{
    uint64_t size = view->host.size;

    return earlier((int64_t)(lent && lent < size ? 2 * size / EMBERQ_SPAN(lent) : size / 32),
                   LULL_MAX_NS);
}

void waiter_give_way(struct waiter *waiter, int64_t lull_ns)
{
    if (waiter->is_busy)
        return;

    int64_t now = monotonic_ns();

    if (now - waiter->met_at < MEETINGS_APART_NS)
        pause_until(now + lull_ns);
    waiter->met_at = now;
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
    int64_t nap = FIRST_NAP_NS;

    for (;;) {
        STEP(sleep_due);

        uint32_t key = bell_arm(wait->bell);
        int result = GUARD(look_after_arming) ? wait->attempt(wait->context) : -EAGAIN;

        if (result != -EAGAIN)
            return result;
        if (take_interrupt(waiter))
            return -EINTR;

        int64_t left = deadline == INT64_MAX ? INT64_MAX : deadline - monotonic_ns();
        int64_t longest = wait->longest_nap(wait->context);

        if (left <= 0)
            return -ETIMEDOUT;
        if (longest >= 0) {
            nap = nap < longest ? nap : longest;
            left = nap < left ? nap : left;
        }
        bell_sleep(wait->bell, key, left == INT64_MAX ? -1 : left);

        bool has_rung = load_relaxed(wait->bell) != key;

        nap = longest < 0 || has_rung ? FIRST_NAP_NS : 2 * nap;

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

    if (waiter->is_busy)
        return poll_until(waiter, wait, deadline);
    if (wait->spins && !load_relaxed(&waiter->interrupted)) {
        if (spin_is_due(waiter->misses)) {
            if (wait->lull_ns)
                pause_until(earlier(now + wait->lull_ns, deadline));
            result = spin(wait, earlier(now + SPIN_NS, deadline));
        }
        waiter->misses = result == -EAGAIN ? waiter->misses + 1 : 0;
    }
    return result == -EAGAIN ? sleep_until(waiter, wait, deadline) : result;
}

int waiter_run(struct waiter *waiter, const struct wait *wait, int64_t timeout_ns)
{
    int result = wait->attempt(wait->context);

    return result == -EAGAIN && timeout_ns ? waiter_wait(waiter, wait, timeout_ns) : result;
}

void waiter_interrupt(struct waiter *waiter, struct view *view)
{
    store_seq_cst(&waiter->interrupted, 1);
    bell_ring(&waiter->bell);
    bell_ring(&view->shared->readable);
    bell_ring(&view->shared->writable);
}
