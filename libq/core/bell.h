/*
 * A bell is a futex word that counts upwards and is odd while somebody may be asleep on it.
 *
 * A sleeper arms the bell, looks once more for what it wants, and sleeps. The other side makes its
 * change and then looks at the bell. Both steps are sequentially consistent, so one of the two sees
 * the other [bell]. The kernel moves the word on and wakes everybody in one step, so a waker that
 * dies or is stopped cannot leave a sleeper behind an even word.
 *
 * Room in a ring is soon used up, so writers sleep in line instead. Ringing wakes the first, who
 * wakes the next as it leaves. It may die before that, so all their sleeps are timed.
 */
#pragma once

#include "core/step.h"
#include "core/sync.h"

/* Whether a sleeper will be woken when what it waits for comes. */
enum wake {
    WAKE_CERTAIN,
    WAKE_LIKELY,         /* it can be missed in a race at the start of the sleep */
    WAKE_IN_LINE,        /* it can be lost with whoever should pass it on */
    WAKE_LIKELY_IN_LINE, /* both */
    WAKE_IMPOSSIBLE,     /* it may come from a GPU, whose stores wake nobody */
    WAKE_NOT_WORTH_IT,   /* it would cost the other side a system call for each message */
};

/* Returns the key to sleep on. */
static inline uint32_t bell_arm(uint32_t *bell)
{
    uint32_t key = fetch_or(bell, 1) | 1;

    if (GUARD(fence_at_bell))
        fence_full(); /* [bell] */
    return key;
}

/* A sleeper's band is one bit: this one, or one for its size, so that a wake can pass over it. */
#define BELL_OUT_OF_LINE (1U << 31) /* any ringing wakes it, like a writer of release 0.1.0 */

/* Sleeps until a wake, a signal or a time, where INT64_MAX is never. True after a wake. */
bool bell_sleep(uint32_t *bell, uint32_t key, uint32_t band, int64_t until);

/* Wakes everybody. */
int bell_wake(uint32_t *bell);

/* Wakes all who are out of line, and the first in it. */
int bell_wake_next(uint32_t *bell);

/* The same, but the first in line of those who have one of these bands. */
int bell_wake_among(uint32_t *bell, uint32_t bands);

/* Wakes the first who has one of these bands. */
void bell_wake_one(uint32_t *bell, uint32_t bands);

/*
 * For use after a read-modify-write, where it costs one load, or where sleepers also time out. It
 * returns 0, as bell_wake() does, so that it can be the tail call of a push or a pop.
 */
ALWAYS_INLINE int bell_ring(uint32_t *bell)
{
    return unlikely(load_seq_cst(bell) & 1) ? bell_wake(bell) : 0;
}

ALWAYS_INLINE int bell_ring_next(uint32_t *bell)
{
    return unlikely(load_seq_cst(bell) & 1) ? bell_wake_next(bell) : 0;
}
