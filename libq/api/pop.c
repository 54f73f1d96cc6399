/* The calls that take messages out. */
#include <limits.h>

#include "api/error.h"
#include "api/handle.h"
#include "api/watcher.h"

struct popping {
    struct reader *reader;
    struct want *want;
};

static int attempt_take(void *context)
{
    struct popping *popping = context;

    return reader_take(popping->reader, popping->want);
}

static enum wake wake_while_empty(void *context)
{
    return sources_wake(&((struct popping *)context)->reader->sources);
}

static int report_empty(emberq *queue)
{
    pace_note_empty(&queue->waiter.pace, &queue->reader);
    if (queue->watcher)
        watcher_reset(queue->watcher);
    return fail_plainly(-EAGAIN, "the queue is empty");
}

static int take_result(emberq *queue, int result, const struct want *want)
{
    if (result == -EAGAIN || result == READER_HOLDS_REST || result == -ETIMEDOUT)
        report_empty(queue);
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
        .lull_ns = pace_note_empty(&queue->waiter.pace, &queue->reader),
    };

    return waiter_wait(&queue->waiter, &wait, timeout_ns);
}

static int take(emberq *queue, struct want *want, int64_t timeout_ns)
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
    pace_before_take(&queue->waiter.pace, &queue->reader, want);

    int result = reader_take(&queue->reader, want);

    if (result == -EAGAIN && timeout_ns)
        result = take_waiting(queue, want, timeout_ns);
    if (result > 0)
        pace_note_take(&queue->waiter.pace, want, result);
    return result >= 0 ? result : take_result(queue, result, want);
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

/* Follows any outcome of the short path but a message. */
static NEVER_INLINE int pop_slowly(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                   int64_t timeout_ns, enum popped outcome)
{
    if (outcome == POPPED_NONE && !timeout_ns && !queue->reader.sources.sealed)
        return report_empty(queue);

    struct want want = {1, capacity, ANY_SIZE, .buffer = buffer, .sizes = size};
    int result = take(queue, &want, timeout_ns);

    return result < 0 ? result : 0;
}

static NEVER_INLINE int pop_from_host(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                      int64_t timeout_ns, enum popped outcome)
{
    if (outcome == POP_LOST)
        bell_ring_next(&queue->file.shared->writable);
    pace_before_pop(&queue->waiter.pace, &queue->reader, timeout_ns);
    outcome = reader_pop_host(&queue->reader, buffer, capacity, size);
    if (outcome != POPPED)
        return pop_slowly(queue, buffer, capacity, size, timeout_ns, outcome);
    pace_note_pop(&queue->waiter.pace);
    return 0;
}

static NEVER_INLINE int pop_from_next(emberq *queue, void *buffer, size_t capacity, size_t *size,
                                      int64_t timeout_ns)
{
    uint32_t left = queue->reader.sources.ring_count;
    enum popped outcome;

    do
        outcome = reader_pop_next_port(&queue->reader, &queue->file, buffer, capacity, size);
    while (unlikely(outcome == POPPED_NONE && --left));
    if (unlikely(outcome == POP_HOST_IS_NEXT))
        return pop_from_host(queue, buffer, capacity, size, timeout_ns, outcome);
    if (unlikely(outcome != POPPED))
        return pop_slowly(queue, buffer, capacity, size, timeout_ns, outcome);
    pace_note_pop(&queue->waiter.pace);
    return 0;
}

ALWAYS_INLINE int pop_alone(emberq *queue, void *buffer, size_t capacity, size_t *size,
                            int64_t timeout_ns)
{
    enum popped outcome = reader_pop_alone(&queue->reader, &queue->file, buffer, capacity, size);

    if (unlikely(outcome != POPPED))
        return pop_from_host(queue, buffer, capacity, size, timeout_ns, outcome);
    pace_note_pop(&queue->waiter.pace);
    return bell_ring_next(&queue->file.shared->writable);
}

/* The other ways are tail calls, so that none saves another's registers. */
int emberq_pop(emberq *queue, void *buffer, size_t capacity, size_t *size, int64_t timeout_ns)
{
    if (unlikely(!handle_is_usable(queue) || !buffer))
        return pop_slowly(queue, buffer, capacity, size, timeout_ns, POP_DECLINED);
    if (queue->reader.sources.ring_count > 1)
        return pop_from_next(queue, buffer, capacity, size, timeout_ns);
    if (queue->reader.habits.takes_over)
        return pop_alone(queue, buffer, capacity, size, timeout_ns);
    return pop_from_host(queue, buffer, capacity, size, timeout_ns, POP_HOST_IS_NEXT);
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
