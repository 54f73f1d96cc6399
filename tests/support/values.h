/* For programs that are also built with release 0.1.0, which has no calls for values. */
#pragma once

#include <emberq/emberq.h>

#ifdef RELEASED
#define emberq_push_value(queue, value, timeout) emberq_push(queue, value, sizeof *(value), timeout)

static inline int released_pop_value(emberq *queue, void *value, size_t size, int64_t timeout)
{
    int count = emberq_pop_records(queue, value, size, 1, timeout);

    return count < 0 ? count : 0;
}

#define emberq_pop_value(queue, value, timeout)                                                    \
    released_pop_value(queue, value, sizeof *(value), timeout)
#endif
