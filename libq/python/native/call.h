/* A call of the library on one of a pool's handles, and its wait. */
#pragma once

#include "pool.h"

struct call {
    /* Has the handle's lock, and the GIL only if the timeout is 0 and the call is not long. */
    int (*attempt)(emberq *queue, void *context, int64_t timeout_ns);
    void *context;
    enum use use;
    struct handle *only; /* for call_wait(), if no other will do */
    bool is_long;
    bool keeps_claim;      /* after a success */
    struct handle *handle; /* then, the one that is claimed */
};

/* The library's waits ignore signals, so Python's handlers get a turn this often. */
#define SLICE_NS 50000000

/* The deadline of a call that tries once. */
#define AT_ONCE 0

/* For "O&": from None or a number of seconds to an int64_t deadline. */
int to_deadline(PyObject *timeout, void *deadline);

/*
 * Returns the attempt's result or RAISED. A full or empty queue is -ETIMEDOUT at any deadline;
 * -EAGAIN says that a take need not wait, since the stream cannot end until this thread settles.
 */
int call_run(struct pool *pool, struct call *call, int64_t deadline);

/* Its wait alone, in which no attempt has the GIL. */
int call_wait(struct pool *pool, struct call *call, int64_t deadline);

/* `length`, or the time left if that is less. It is never 0. */
int64_t at_most_until(int64_t deadline, int64_t length);

/* heed_signals() while this thread holds messages that have no lease. */
bool call_heed_signals_holding(void);
