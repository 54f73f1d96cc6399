/*
 * emberq's calls, as a round trip. The caller's send is emberq_call(), and its receive goes on
 * waiting if that had no time to. The server copies each request out, as a pop would.
 */
#include "bench/trial/private.h"

#ifndef RELEASED

#include "bench/trial/loops.h"

#define NAME "calls"

static int64_t timeout;
static emberq *queue;
static bool is_caller, is_answered;
static emberq_message request;

static void *create(unsigned lane)
{
    static unsigned lanes[] = {0, 1};

    timeout = settings.wait == WAIT_BLOCK ? EMBERQ_FOREVER : 0;
    if (lane == 0)
        private_create_calls(NAME, settings.ring);
    return &lanes[lane];
}

/* One handle is both of a worker's ends. */
static void *attach(void *lane, bool sending)
{
    is_caller = sending == (*(unsigned *)lane == 0);
    if (!queue)
        queue = private_open(NAME, is_caller ? EMBERQ_PUSH : EMBERQ_POP);
    return queue;
}

/* The loops send from the buffer that they receive into, so the reply goes there at once. */
HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    (void)count;
    if (!is_caller)
        return checked(emberq_reply(end, &request, messages, size)) == 0;

    size_t actual = 0;
    int64_t patience = *(const uint64_t *)messages == TAG_END ? 0 : timeout; /* it gets no reply */
    int result = emberq_call(end, messages, size, (void *)messages, size, &actual, patience);

    is_answered = result != -EAGAIN && checked(result) == 0 && sized(actual, size);
    return 1;
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    size_t actual = 0;

    (void)count;
    if (is_answered)
        return 1;

    int result = is_caller ? emberq_resume_call(end, messages, size, &actual, timeout)
                           : emberq_acquire(end, &request, timeout);

    if (result == -EAGAIN)
        return 0;
    checked(result);
    sized(is_caller ? actual : request.size, size);
    if (!is_caller)
        memcpy(messages, request.data, size);
    return 1;
}

const struct contender call_contenders[] = {
    {"emberq-calls", NULL, CAN_BLOCK | ONLY_CALLS, create, attach, work},
    {0},
};

#else
static void *create(unsigned lane)
{
    skip("it has no calls");
}

const struct contender call_contenders[] = {{"emberq-calls", NULL, CAN_BLOCK, create}, {0}};
#endif
