/* emberq, through the public calls of the shared library. */
#define QUEUE_BATCHES
#define QUEUE_LENDS
#include "bench/queues/emberq_ends.h"

static emberq_message held;

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    if (count == 1)
        return succeeded(emberq_push(end, messages, size, timeout));

    int result = emberq_push_records(end, messages, size, count, timeout);

    return succeeded(result) ? result : 0;
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    size_t actual;

    if (count == 1)
        return succeeded(emberq_pop(end, messages, size, &actual, timeout)) && sized(actual, size);

    int result = emberq_pop_records(end, messages, size, count, timeout);

    return succeeded(result) ? result : 0;
}

HOT void *queue_reserve(void *end, size_t size)
{
    void *message;

    return succeeded(emberq_reserve(end, &message, size, timeout)) ? message : NULL;
}

HOT void queue_commit(void *end, void *message, size_t size)
{
    (void)message;
    checked(emberq_commit(end, size));
}

HOT const void *queue_acquire(void *end, size_t size)
{
    bool taken = succeeded(emberq_acquire(end, &held, timeout)) && sized(held.size, size);

    return taken ? held.data : NULL;
}

HOT void queue_release(void *end, const void *message)
{
    (void)message;
    checked(emberq_ack(end, &held));
}

const struct contender emberq_contenders[] = {
    {"emberq", NULL, CAN_BLOCK | CAN_SHARE | CAN_LEND, create, attach, work},
    {0},
};
