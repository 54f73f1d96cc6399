/* Waiting: try, spin for as long as that has lately been worth it, then sleep on a bell. */
#pragma once

#include "api/pace.h"

struct waiter {
    struct pace pace;
    uint32_t interrupted;
    uint32_t bell;       /* for waits that no other process ends */
    uint32_t *sleeps_on; /* the bell that an interrupt has to ring, or NULL */
};

struct wait {
    int (*attempt)(void *context);    /* -EAGAIN to go on waiting */
    enum wake (*wake)(void *context); /* asked after a failed attempt */
    void *context;
    uint32_t *bell;
    bool spins;
    uint32_t band;  /* in line, or 0; see core/bell.h */
    uint32_t crowd; /* at most how many are in that line */
    bool was_woken; /* from its last sleep */
};

/* Returns the attempt's result, -ETIMEDOUT or -EINTR; -EAGAIN only at timeout 0. */
int waiter_run(struct waiter *waiter, struct wait *wait, int64_t timeout_ns);

/* The same, for a caller who has just made the first attempt, and whose timeout is not 0. */
int waiter_wait(struct waiter *waiter, struct wait *wait, int64_t timeout_ns);

/* Safe from any thread and from a signal handler. */
void waiter_interrupt(struct waiter *waiter);
