/* Waiting: try, spin for as long as that has lately been worth it, then sleep on a bell. */
#pragma once

#include "core/view.h"

/* What one thread keeps from wait to wait. */
struct waiter {
    uint32_t interrupted;
    uint32_t bell;   /* for waits that no other process ends */
    uint32_t misses; /* spins in a row that ended in sleep */
};

struct wait {
    int (*attempt)(void *context); /* -EAGAIN to go on waiting */

    /* How long a sleep may get, after a failed attempt. Negative: a wake is certain. */
    int64_t (*longest_nap)(void *context);
    void *context;
    uint32_t *bell;
    uint32_t spin_pauses; /* between attempts while spinning; 0: do not spin */
};

/* Returns the attempt's result, -ETIMEDOUT or -EINTR; -EAGAIN only at timeout 0. */
int waiter_run(struct waiter *waiter, const struct wait *wait, int64_t timeout_ns);

/* Safe from any thread and from a signal handler. */
void waiter_interrupt(struct waiter *waiter, struct view *view);
