/* Faults to plant in the soak of calls. One handle is both the caller and a server gone wrong. */
#include <errno.h>

#include "soak/calls.h"
#include "soak/inbox.h"

#define SIZE 100

struct exchange {
    struct worker *worker;
    emberq *queue;
    struct asking asking;
    emberq_message request;
    size_t size;
    char reply[REPLY_MAX];
};

/* Calls, takes the request, and has the right reply at hand. That is one with a label, and fits. */
static struct exchange *begin(struct worker *worker, emberq *queue, uint32_t stream)
{
    static struct exchange exchange;
    struct asking *asking = &exchange.asking;

    exchange = (struct exchange){.worker = worker, .queue = queue};
    for (;;) {
        book_begin(worker, asking, stream, SIZE);
        exchange.size = book_offer(worker->book, asking->number, SIZE, exchange.reply);
        if (exchange.size > sizeof(struct label) && exchange.size <= REPLY_ROOM)
            break;
        book_end(worker, asking, -EAGAIN, NULL, 0);
    }
    emberq_call(queue, asking->request, SIZE, exchange.reply, REPLY_ROOM, NULL, 0);
    emberq_acquire(queue, &exchange.request, 0);
    return &exchange;
}

static void receive(struct exchange *exchange)
{
    int result =
        emberq_resume_call(exchange->queue, exchange->reply, REPLY_ROOM, &exchange->size, 0);

    book_end(exchange->worker, &exchange->asking, result, exchange->reply, exchange->size);
}

static void finish(struct exchange *exchange)
{
    emberq_reply(exchange->queue, &exchange->request, exchange->reply, exchange->size);
    receive(exchange);
}

/* A second call, by the caller of `stream`, gets the first one's reply. */
static void repeat_a_reply(struct worker *worker, emberq *queue, uint32_t stream)
{
    static struct exchange first;

    first = *begin(worker, queue, 0);
    finish(&first);

    struct exchange *second = begin(worker, queue, stream);

    emberq_reply(queue, &second->request, first.reply, first.size);
    receive(second);
}

static void plant_late(struct worker *worker, emberq *queue)
{
    repeat_a_reply(worker, queue, 0);
}

static void plant_wrong(struct worker *worker, emberq *queue)
{
    repeat_a_reply(worker, queue, 1);
}

static void plant_torn(struct worker *worker, emberq *queue)
{
    struct exchange *exchange = begin(worker, queue, 0);

    exchange->reply[exchange->size - 1] ^= 1;
    finish(exchange);
}

static void plant_lost(struct worker *worker, emberq *queue)
{
    struct exchange *exchange = begin(worker, queue, 0);

    emberq_reply(queue, &exchange->request, exchange->reply, exchange->size);
}

static void plant_doubled(struct worker *worker, emberq *queue)
{
    struct exchange *exchange = begin(worker, queue, 0);
    uint32_t number = exchange->asking.number;

    finish(exchange);
    book_offer(worker->book, number, SIZE, inbox_of(queue, exchange->size));
    caller_check_once(worker, queue, number, exchange->reply, exchange->size);
}

static void plant_aborted(struct worker *worker, emberq *queue)
{
    struct exchange *exchange = begin(worker, queue, 0);

    emberq_ack(queue, &exchange->request);
    receive(exchange);
}

static void plant_wedged(struct worker *worker, emberq *queue)
{
    begin(worker, queue, 0);
}

static void plant_leaked(struct worker *worker, emberq *queue)
{
    static emberq *never_closed;

    (void)queue;
    emberq_open(&never_closed, QUEUE_NAME, NULL);
    finish(begin(worker, never_closed, 0));
}

void (*const call_planters[FAULT_COUNTS])(struct worker *worker, emberq *queue) = {
    [COUNT_LOST] = plant_lost,     [COUNT_TORN] = plant_torn,       [COUNT_WRONG] = plant_wrong,
    [COUNT_LATE] = plant_late,     [COUNT_DOUBLED] = plant_doubled, [COUNT_ABORTED] = plant_aborted,
    [COUNT_WEDGED] = plant_wedged, [COUNT_LEAKED] = plant_leaked,
};
