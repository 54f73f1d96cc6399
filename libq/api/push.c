/* The calls that put messages in. */
#include <inttypes.h>
#include <limits.h>

#include "api/error.h"
#include "api/handle.h"

struct pushing {
    struct writer *writer;
    const struct batch *batch;
    size_t size;     /* of the first message */
    void **reserved; /* with no batch: where a reservation's address goes */
    uint64_t tail;   /* as the producer's last call left it */
};

static int attempt_push(void *context)
{
    struct pushing *pushing = context;

    if (pushing->batch)
        return writer_push(pushing->writer, pushing->batch);
    return writer_reserve(pushing->writer, pushing->size, pushing->reserved);
}

/* A consumer that clears a hold looks at the bell without a fence, and may miss it. */
static enum wake wake_while_full(void *context)
{
    (void)context;
    return WAKE_LIKELY;
}

static int64_t rest_among_rivals(void *context)
{
    const struct pushing *pushing = context;

    if (pushing->writer->tail == pushing->tail)
        return 0; /* nobody else has pushed since, so any rivals may be idle */
    return pace_rest(pushing->writer);
}

static int push_result(const emberq *queue, int result, size_t size)
{
    switch (result) {
    case -EAGAIN:
        return fail_plainly(result, "the queue is full");
    case -ETIMEDOUT:
        return fail(result, "timed out: queue '%s' is full", queue->name);
    case -EPIPE:
        return fail(
            result,
            "queue '%s' is sealed; to replace it with an empty one: emberq create %s --fresh",
            queue->name, queue->name);
    case -EMSGSIZE:
        return fail(result,
                    "a message of %zu bytes is over the limit of %" PRIu64
                    " for queue '%s'; create the queue with a larger --max-message",
                    size, queue->file.header.max_message, queue->name);
    default:
        return handle_result(queue, result);
    }
}

static int push_waiting(emberq *queue, struct pushing *pushing, int64_t timeout_ns)
{
    int error = handle_check(queue);

    if (error)
        return error;
    if (queue->writer.reserving)
        return fail_plainly(-EBUSY, "this handle has a reservation; commit or abort it first");
    if (pushing->batch && !pushing->batch->count)
        return 0;

    pushing->writer = &queue->writer;
    pushing->tail = queue->writer.tail;

    struct wait wait = {
        .attempt = attempt_push,
        .wake = wake_while_full,
        .context = pushing,
        .bell = &queue->file.shared->writable,
        .spins = true,
        .lull_ns = pace_before_push(&queue->waiter.pace, &queue->writer,
                                    pushing->batch ? 0 : pushing->size, timeout_ns),
        .rest_ns = rest_among_rivals,
    };
    int result = waiter_run(&queue->waiter, &wait, timeout_ns);

    return result >= 0 ? result : push_result(queue, result, pushing->size);
}

static int push_batch(emberq *queue, struct batch batch, size_t first_size, int64_t timeout_ns)
{
    if (batch.count > INT_MAX >> 4)
        batch.count = INT_MAX >> 4; /* so that no count times a span overflows */
    return push_waiting(queue, &(struct pushing){.batch = &batch, .size = first_size}, timeout_ns);
}

int emberq_push_records(emberq *queue, const void *records, size_t size, size_t count,
                        int64_t timeout_ns)
{
    if (!records && size && count)
        return fail_plainly(-EINVAL, "the data to push is NULL");
    return push_batch(queue, (struct batch){NULL, records ? records : "", size, count}, size,
                      timeout_ns);
}

int emberq_push_batch(emberq *queue, const emberq_slice *messages, size_t count, int64_t timeout_ns)
{
    if (!messages && count)
        return fail_plainly(-EINVAL, "the messages to push are NULL");
    return push_batch(queue, (struct batch){messages, NULL, 0, count}, count ? messages->size : 0,
                      timeout_ns);
}

static NEVER_INLINE int push_slowly(emberq *queue, const void *data, size_t size,
                                    int64_t timeout_ns)
{
    int result = emberq_push_records(queue, data, size, 1, timeout_ns);

    return result < 0 ? result : 0;
}

ALWAYS_INLINE int push_one(emberq *queue, const void *data, size_t size, int64_t timeout_ns)
{
    if (unlikely(!handle_is_usable(queue) || !data ||
                 !writer_push_quickly(&queue->writer, &queue->file, data, size)))
        return push_slowly(queue, data, size, timeout_ns);
    return bell_ring(&queue->file.shared->readable);
}

static NEVER_INLINE int push_long(emberq *queue, const void *data, size_t size, int64_t timeout_ns)
{
    return push_one(queue, data, size, timeout_ns);
}

/* For a short message every call in here is a tail call, which spares saving registers. */
int emberq_push(emberq *queue, const void *data, size_t size, int64_t timeout_ns)
{
    if (unlikely(size > SHORT_MESSAGE))
        return push_long(queue, data, size, timeout_ns);
    return push_one(queue, data, size, timeout_ns);
}

int emberq_reserve(emberq *queue, void **data, size_t size, int64_t timeout_ns)
{
    if (!data)
        return fail_plainly(-EINVAL, "emberq_reserve needs a place for the address");
    return push_waiting(queue, &(struct pushing){.size = size, .reserved = data}, timeout_ns);
}

static int check_reservation(const emberq *queue)
{
    int error = handle_check(queue);

    if (!error && !queue->writer.reserving)
        return fail_plainly(-EINVAL, "this handle has no reservation");
    return error;
}

int emberq_commit(emberq *queue, size_t size)
{
    int error = check_reservation(queue);

    if (error)
        return error;
    if (size > queue->writer.reserved)
        return fail(-EINVAL, "cannot commit %zu bytes of a reservation of %" PRIu64, size,
                    queue->writer.reserved);
    writer_commit(&queue->writer, size);
    return handle_result(queue, file_fate(&queue->file));
}

int emberq_abort(emberq *queue)
{
    int error = check_reservation(queue);

    if (!error)
        writer_abort(&queue->writer);
    return error;
}
