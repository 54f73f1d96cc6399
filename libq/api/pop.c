/* The calls that take messages out. */
#include <limits.h>

#include "api/error.h"
#include "api/handle.h"
#include "api/watcher.h"

#define LULL_FOR_EACH_NS 250

struct popping {
    struct consumer *consumer;
    struct order *order;
};

static int attempt_take(void *context)
{
    struct popping *popping = context;

    return consumer_take(popping->consumer, popping->order);
}

static int64_t nap_while_empty(void *context)
{
    return sources_longest_nap(&((struct popping *)context)->consumer->sources);
}

static int report_empty(emberq *queue)
{
    stream_stop(&queue->stream);
    if (queue->watcher)
        watcher_reset(queue->watcher);
    return fail_plainly(-EAGAIN, "the queue is empty");
}

static int take_result(emberq *queue, int result, const struct order *order)
{
    if (result == -EAGAIN || result == -EDEADLK || result == -ETIMEDOUT)
        report_empty(queue);
    switch (result) {
    case -EAGAIN:
        return result;
    case -EDEADLK:
        return fail_plainly(-EAGAIN, "the queue is sealed and empty, but for messages that are "
                                     "held; settle this handle's");
    case -ETIMEDOUT:
        return fail(result, "timed out: queue '%s' is empty", queue->name);
    case -EPIPE:
        return fail(result, "the stream of queue '%s' has ended", queue->name);
    case -EMSGSIZE:
        if (order->sizes)
            *order->sizes = order->refused;
        if (order->exact != ANY_SIZE)
            return fail(result, "the next message has %zu bytes, not %zu; it stays queued",
                        order->refused, order->exact);
        return fail(result, "the next message has %zu bytes and the buffer %zu; it stays queued",
                    order->refused, order->capacity);
    default:
        return handle_result(queue, result);
    }
}

/* The lull grows with the streak, so that a message that comes by itself meets none. */
static int take_waiting(emberq *queue, struct order *order, int64_t timeout_ns)
{
    int64_t earned =
        queue->stream.streak < 2 ? 0 : (int64_t)queue->stream.streak * LULL_FOR_EACH_NS;
    int64_t lull = earned ? waiter_lull(&queue->view, queue->lent) : 0;
    struct popping popping = {&queue->consumer, order};
    struct wait wait = {
        .attempt = attempt_take,
        .longest_nap = nap_while_empty,
        .context = &popping,
        .bell = &queue->view.shared->readable,
        .spins = true,
        .lull_ns = earned < lull ? earned : lull,
    };

    stream_stop(&queue->stream);
    return waiter_wait(&queue->waiter, &wait, timeout_ns);
}

static int take(emberq *queue, struct order *order, int64_t timeout_ns)
{
    int error = handle_check(queue);

    if (error || !order->count)
        return error;
    if (!order->messages && !order->buffer) {
        if (order->capacity)
            return fail_plainly(-EINVAL, "the place for the messages is NULL");
        order->buffer = queue->name; /* any address will do for empty messages */
    }
    if (order->count > INT_MAX)
        order->count = INT_MAX;

    stream_suspend(&queue->stream);

    int result = consumer_take(&queue->consumer, order);

    if (result == -EAGAIN && timeout_ns)
        result = take_waiting(queue, order, timeout_ns);
    if (result > 0) {
        queue->stream.streak += queue->stream.streak ? result : 1; /* one batch is no streak */
        queue->stream.head = load_relaxed(&queue->view.host.counters->head);
        queue->lent = order->messages && order->count == 1 ? order->messages->size : 0;
    }
    return result >= 0 ? result : take_result(queue, result, order);
}

int emberq_pop_batch(emberq *queue, void *buffer, size_t capacity, size_t *sizes, size_t count,
                     int64_t timeout_ns)
{
    struct order order = {count, capacity, ANY_SIZE, .buffer = buffer, .sizes = sizes};

    if (!sizes && count)
        return fail_plainly(-EINVAL, "the place for the sizes is NULL");
    return take(queue, &order, timeout_ns);
}

int emberq_pop_records(emberq *queue, void *records, size_t size, size_t count, int64_t timeout_ns)
{
    struct order order = {count, 0, size, .buffer = records};

    if (size == ANY_SIZE || __builtin_mul_overflow(size, count, &order.capacity))
        return fail(-EINVAL, "no array has %zu records of %zu bytes", count, size);
    return take(queue, &order, timeout_ns);
}

static NEVER_INLINE int pop_otherwise(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                      int64_t timeout_ns)
{
    if (handle_is_usable(queue) && buffer) {
        if (stream_has_rival(&queue->stream, &queue->view) && timeout_ns)
            waiter_give_way(&queue->waiter, waiter_lull(&queue->view, 0));

        enum quick_pop outcome =
            stream_pop_any(&queue->stream, &queue->consumer, buffer, capacity, size);

        if (outcome == QUICK_POPPED)
            return bell_ring(&queue->view.shared->writable);
        if (outcome == QUICK_EMPTY && !timeout_ns)
            return report_empty(queue);
    }

    struct order order = {1, capacity, ANY_SIZE, .buffer = buffer, .sizes = size};
    int result = take(queue, &order, timeout_ns);

    return result < 0 ? result : 0;
}

/* Every call in here is a tail call, which spares saving registers. */
int emberq_pop(emberq *queue, void *buffer, size_t capacity, size_t *size, int64_t timeout_ns)
{
    if (unlikely(!handle_is_usable(queue) || !buffer ||
                 stream_pop(&queue->stream, &queue->consumer, &queue->view, buffer, capacity, size,
                            SHORT_MESSAGE) != QUICK_POPPED))
        return pop_otherwise(queue, buffer, capacity, size, timeout_ns);
    return bell_ring(&queue->view.shared->writable);
}

int emberq_acquire_batch(emberq *queue, emberq_message *messages, size_t count, int64_t timeout_ns)
{
    return take(queue, &(struct order){count, SIZE_MAX, ANY_SIZE, .messages = messages},
                timeout_ns);
}

int emberq_acquire(emberq *queue, emberq_message *message, int64_t timeout_ns)
{
    int result = emberq_acquire_batch(queue, message, 1, timeout_ns);

    return result < 0 ? result : 0;
}
