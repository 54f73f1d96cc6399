/* Waiting: try, spin for as long as that has lately been worth it, then sleep on a bell. */
#pragma once

#include "api/pace.h"

struct waiter {
    struct pace pace;
    uint32_t interrupted;
    uint32_t bell; /* for waits that no other process ends */
};

struct wait {
    int (*attempt)(void *context);    /* -EAGAIN to go on waiting */
    enum wake (*wake)(void *context); /* asked after a failed attempt */
    void *context;
    uint32_t *bell;
    bool spins;
    int64_t lull_ns; /* between the first attempt and the next */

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

/* Safe from any thread and from a signal handler. */
void waiter_interrupt(struct waiter *waiter, struct file *file);
