/* Waiting: try, spin for as long as that has lately been worth it, then sleep on a bell. */
#pragma once

#include "core/view.h"

/* What one thread keeps from wait to wait. */
struct waiter {
    uint32_t interrupted;
    uint32_t bell;   /* for waits that no other process ends */
    int64_t met_at;  /* when it last met a rival */
    uint32_t misses; /* spins in a row that ended in sleep */
    bool is_busy;    /* it only ever spins, whatever the wait says */
};

struct wait {
    int (*attempt)(void *context); /* -EAGAIN to go on waiting */

    /* How long a sleep may get, after a failed attempt. Negative: a wake is certain. */
    int64_t (*longest_nap)(void *context);
    void *context;
    uint32_t *bell;
    bool spins;
    int64_t lull_ns; /* between the first attempt and the next; see waiter_lull() */

    /*
     * How long to stay off the bell after a wake that brought nothing; may be NULL. A bell wakes
     * everybody, and a crowd that comes straight back leaves the waker no time to work.
     */
    int64_t (*rest_ns)(void *context);
};

/* Returns the attempt's result, -ETIMEDOUT or -EINTR; -EAGAIN only at timeout 0. */
int waiter_run(struct waiter *waiter, const struct wait *wait, int64_t timeout_ns);

/* The same, for a caller who has just made the first attempt, and whose timeout is not 0. */
int waiter_wait(struct waiter *waiter, const struct wait *wait, int64_t timeout_ns);

/*
 * Looking at a queue takes cache lines from the other side, so one who keeps catching up with it
 * slows it down many times over. This is how long to leave it alone: about an eighth of the time
 * that it needs for a whole ring. `lent` is the size of messages that are not copied, or 0.
 */
int64_t waiter_lull(const struct view *view, size_t lent);

/*
 * For when somebody else has got in the way. Two who work flat out on the same cache lines are far
 * faster taking turns, so after a second meeting in short order this pauses for a lull.
 */
void waiter_give_way(struct waiter *waiter, int64_t lull_ns);

/* Safe from any thread and from a signal handler. */
void waiter_interrupt(struct waiter *waiter, struct view *view);
