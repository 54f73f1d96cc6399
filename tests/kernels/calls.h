/* A kernel in which each thread makes one call that the test has described, and notes the result.
 */
#pragma once

#include "kernels/rig.h"

#define MAX_CALLS 160U
#define CALL_BYTES 1024U

enum verb {
    NOTHING,
    PUSH,
    POP,
    HOLD, /* acquire, and leave it at that */
    ACK,
    NACK
};

struct call {
    emberq_gpu port;
    emberq_i64 timeout;
    enum verb verb;
    uint32_t skew;     /* where in `bytes` the message lies */
    uint32_t capacity; /* or the size of a push */
    uint32_t size;
    uint32_t deliveries;
    int result;
    unsigned char bytes[CALL_BYTES + 32];
};

static struct call calls[MAX_CALLS];
static struct call *device_calls;

EMBERQ_KERNEL(make_calls, struct call *, all)
{
    struct call *call = &all[emberq_grid_thread()];
    emberq_gpu_message message;

    if (call->verb == PUSH) {
        call->result =
            emberq_gpu_push(call->port, call->bytes + call->skew, call->capacity, call->timeout);
    } else if (call->verb == POP) {
        call->result = emberq_gpu_pop(call->port, call->bytes + call->skew, call->capacity,
                                      &call->size, call->timeout);
    } else if (call->verb != NOTHING) {
        /* It settles even after a failure, which must leave no mark. */
        call->result = emberq_gpu_acquire(call->port, &message, call->timeout);
        call->size = message.size;
        call->deliveries = message.deliveries;
        call->bytes[0] = message.size ? *(const unsigned char *)message.data : 0;
        if (call->verb == ACK)
            emberq_gpu_ack(call->port, &message);
        if (call->verb == NACK)
            emberq_gpu_nack(call->port, &message);
    }
}

/* Describes the same call for every thread. Thread i's bytes are all i. */
static inline void calls_prepare(enum verb verb, emberq_gpu port, uint32_t capacity,
                                 emberq_i64 timeout)
{
    memset(calls, 0, sizeof calls);
    for (uint32_t i = 0; i < MAX_CALLS; i++) {
        calls[i].port = port;
        calls[i].verb = verb;
        calls[i].capacity = capacity;
        calls[i].timeout = timeout;
        calls[i].result = 1;
        memset(calls[i].bytes, (int)i, sizeof calls[i].bytes);
    }
}

static inline void calls_start(uint32_t threads)
{
    device_calls = (struct call *)rig_upload(calls, sizeof calls);
    rig_start(make_calls, 1, threads, &device_calls);
}

static inline void calls_finish(void)
{
    rig_collect(calls, device_calls, sizeof calls);
}

static inline void calls_run(uint32_t threads)
{
    calls_start(threads);
    calls_finish();
}

static inline uint32_t calls_with(int result)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < MAX_CALLS; i++)
        count += calls[i].result == result;
    return count;
}
