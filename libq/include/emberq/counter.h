/*
 * A 64-bit counter that only rises, for host and device code. Raising it releases and reading it
 * acquires, so it can count finished work. Zeroed memory is a counter at 0. Levels are compared by
 * signed difference, so it may wrap.
 *
 * Across PCIe a kernel may read, wait, set and reset. It must not increment or claim there.
 */
#ifndef EMBERQ_COUNTER_H
#define EMBERQ_COUNTER_H

#include <emberq/atomic.h>
#include <emberq/detail/wait.h>

typedef struct emberq_counter {
    emberq_u64 private_value;
} emberq_counter;

EMBERQ_INLINE emberq_u64 emberq_counter_read(const emberq_counter *counter, int scope)
{
    return emberq_atomic_load(&counter->private_value, EMBERQ_ACQUIRE, scope); /* [counter] */
}

/* Returns the value from before. */
EMBERQ_INLINE emberq_u64 emberq_counter_increment(emberq_counter *counter, emberq_u64 amount,
                                                  int scope)
{
    return emberq_atomic_add(&counter->private_value, amount, EMBERQ_ACQ_REL,
                             scope); /* [counter] */
}

/* A plain store, for a counter that has one writer. */
EMBERQ_INLINE void emberq_counter_set(emberq_counter *counter, emberq_u64 value, int scope)
{
    emberq_atomic_store(&counter->private_value, value, EMBERQ_RELEASE, scope); /* [counter] */
}

/* Back to 0, at a time when nobody else uses it. */
EMBERQ_INLINE void emberq_counter_reset(emberq_counter *counter, int scope)
{
    emberq_counter_set(counter, 0, scope);
}

/* Returns 0 once it has reached `level`, or else -EAGAIN at timeout 0 and -ETIMEDOUT at another. */
EMBERQ_INLINE int emberq_counter_wait(const emberq_counter *counter, emberq_u64 level,
                                      emberq_i64 timeout_ns, int scope)
{
    struct emberq_wait wait = emberq_wait_begin(timeout_ns);
    const emberq_u64 *value = &counter->private_value;

    /* An acquire empties a GPU's caches, so there is one at the end and none while polling. */
    while ((emberq_i64)(emberq_atomic_load(value, EMBERQ_RELAXED, scope) - level) < 0) {
        int verdict = emberq_wait_verdict(&wait);

        if (verdict)
            return verdict;
        emberq_wait_pause(&wait, EMBERQ_LONGEST_PAUSE_NS);
    }
    emberq_counter_read(counter, scope);
    return 0;
}

/*
 * Claims the next `count` values and puts the lowest in `*first`. Returns 0, or -EAGAIN with
 * nothing claimed if that would take the counter past `limit`.
 */
EMBERQ_INLINE int emberq_counter_try_claim(emberq_counter *counter, emberq_u64 count,
                                           emberq_u64 limit, emberq_u64 *first, int scope)
{
    emberq_u64 *value = &counter->private_value;
    emberq_u64 seen = emberq_atomic_load(value, EMBERQ_RELAXED, scope);
    emberq_u64 old;

    do {
        old = seen;
        if ((emberq_i64)(limit - old) < 0 || limit - old < count)
            return -EAGAIN;
        seen = emberq_atomic_cas(value, old, old + count, EMBERQ_ACQ_REL, scope); /* [counter] */
    } while (seen != old);
    *first = old;
    return 0;
}

#endif
