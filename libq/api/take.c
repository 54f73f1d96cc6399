/* Batches and acquires, and the long way of a single pop. */
#include "api/take.h"

#include <limits.h>

#include "api/error.h"
#include "api/serve.h"
#include "api/watcher.h"

struct popping {
    struct reader *reader;
    struct want *want;
};

static int take_once(struct reader *reader, struct want *want)
{
    return header_takes_calls(&reader->file->header) ? serve_take(reader, want)
                                                     : reader_take(reader, want);
}

static int attempt_take(void *context)
{
    struct popping *popping = context;

    return take_once(popping->reader, popping->want);
}

static enum wake wake_while_empty(void *context)
{
    return sources_wake(&((struct popping *)context)->reader->sources);
}

int take_report_empty(emberq *queue)
{
    pace_note_empty(&queue->reader);
    if (queue->watcher)
        watcher_reset(queue->watcher);
    return fail_plainly(-EAGAIN, "the queue is empty");
}

static int take_result(emberq *queue, int result, const struct want *want)
{
    if (result == -EAGAIN || result == READER_HOLDS_REST || result == -ETIMEDOUT)
        take_report_empty(queue);
    switch (result) {
    case -EAGAIN:
        return result;
    case READER_HOLDS_REST:
        return fail_plainly(-EAGAIN, "the queue is sealed and empty, but for messages that are "
                                     "held; settle this handle's");
    case -ETIMEDOUT:
        return fail(result, "timed out: queue '%s' is empty", queue->name);
    case -EPIPE:
        return fail(result, "the stream of queue '%s' has ended", queue->name);
    case -EMSGSIZE:
        if (want->sizes)
            *want->sizes = want->refused;
        if (want->exact != ANY_SIZE)
            return fail(result, "the next message has %zu bytes, not %zu; it stays queued",
                        want->refused, want->exact);
        return fail(result, "the next message has %zu bytes and the buffer %zu; it stays queued",
                    want->refused, want->capacity);
    default:
        return handle_result(queue, result);
    }
}

static int take_waiting(emberq *queue, struct want *want, int64_t timeout_ns)
{
    struct wait wait = {
        .attempt = attempt_take,
        .wake = wake_while_empty,
        .context = &(struct popping){&queue->reader, want},
        .bell = &queue->file.shared->readable,
        .spins = true,
    };

    timeout_ns = pace_before_wait(&queue->waiter.pace, &queue->reader, timeout_ns);
    return waiter_wait(&queue->waiter, &wait, timeout_ns);
}

int take_after(emberq *queue, struct want *want, int64_t timeout_ns, bool was_empty)
{
    int error = handle_check(queue);

    if (error || !want->count)
        return error;
    if (!want->messages && !want->buffer) {
        if (want->capacity)
            return fail_plainly(-EINVAL, "the place for the messages is NULL");
        want->buffer = queue->name; /* any address will do for empty messages */
    }
    if (want->count > INT_MAX)
        want->count = INT_MAX;
    pace_before_take(&queue->reader, want);

    int result = was_empty ? -EAGAIN : take_once(&queue->reader, want);

    if (result == -EAGAIN && timeout_ns)
        result = take_waiting(queue, want, timeout_ns);
    if (result > 0)
        pace_note_take(&queue->waiter.pace, &queue->reader, want, result);
    return result >= 0 ? result : take_result(queue, result, want);
}

static int take(emberq *queue, struct want *want, int64_t timeout_ns)
{
    return take_after(queue, want, timeout_ns, false);
}

int emberq_pop_batch(emberq *queue, void *buffer, size_t capacity, size_t *sizes, size_t count,
                     int64_t timeout_ns)
{
    struct want want = {count, capacity, ANY_SIZE, .buffer = buffer, .sizes = sizes};

    if (!sizes && count)
        return fail_plainly(-EINVAL, "the place for the sizes is NULL");
    return take(queue, &want, timeout_ns);
}

int emberq_pop_records(emberq *queue, void *records, size_t size, size_t count, int64_t timeout_ns)
{
    struct want want = {count, 0, size, .buffer = records};

    if (size == ANY_SIZE || __builtin_mul_overflow(size, count, &want.capacity))
        return fail(-EINVAL, "no array has %zu records of %zu bytes", count, size);
    return take(queue, &want, timeout_ns);
}

int emberq_acquire_batch(emberq *queue, emberq_message *messages, size_t count, int64_t timeout_ns)
{
    return take(queue, &(struct want){count, SIZE_MAX, ANY_SIZE, .messages = messages}, timeout_ns);
}

int emberq_acquire(emberq *queue, emberq_message *message, int64_t timeout_ns)
{
    int result = emberq_acquire_batch(queue, message, 1, timeout_ns);

    return result < 0 ? result : 0;
}
