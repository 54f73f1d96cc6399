/* The calls that put messages in. */
#include "api/push.h"

#include <inttypes.h>
#include <limits.h>

#include "api/error.h"
#include "common/clock.h"

struct pushing {
    struct writer *writer;
    const struct batch *batch;
    size_t size;     /* of the first message */
    void **reserved; /* with no batch: where a reservation's address goes */
};

struct blocked {
    struct pushing pushing;
    struct wait wait;
    struct patience patience;
};

static int try_push(const struct pushing *pushing)
{
    if (pushing->batch)
        return writer_push(pushing->writer, pushing->batch);
    return writer_reserve(pushing->writer, pushing->size, pushing->reserved);
}

/* Each power of two of a span has its own band in the line. */
static uint32_t band_of(uint64_t span)
{
    return round_up_to_power_of_two(span / 16);
}

static int attempt_push(void *context)
{
    struct blocked *blocked = context;
    struct writer *writer = blocked->pushing.writer;
    int result = try_push(&blocked->pushing);

    if (result != -EAGAIN)
        return result;

    int64_t until = pace_turn(&blocked->patience, writer, blocked->pushing.size);

    if (until) {
        writer_take_turn(writer, blocked->pushing.size, until);
    } else if (writer->turn) {
        writer_end_turn(writer);
        bell_wake_among(blocked->wait.bell, band_of(EMBERQ_SPAN(blocked->pushing.size)) - 1);
    }
    return result;
}

static enum wake join_line(void *context)
{
    struct blocked *blocked = context;
    struct writer *writer = blocked->pushing.writer;
    uint32_t band = band_of(EMBERQ_SPAN(blocked->pushing.size));

    /* What is too little for this one may do for another. */
    if (blocked->wait.was_woken && writer->room && !writer->turn)
        bell_wake_one(blocked->wait.bell, lesser(band, 2 * band_of(writer->room)) - 1);
    blocked->wait.band = writer->turn ? BELL_OUT_OF_LINE : band;

    /* Nobody wakes it when its turn is up. */
    return writer->turn ? WAKE_NOT_WORTH_IT : writer_wake(writer);
}

static int wait_for_room(emberq *queue, const struct pushing *pushing, int64_t timeout_ns)
{
    struct blocked blocked = {.pushing = *pushing};

    blocked.wait = (struct wait){
        .attempt = attempt_push,
        .wake = join_line,
        .context = &blocked,
        .bell = &queue->file.shared->writable,
        .spins = true,
        .crowd = file_seats(&queue->file),
    };

    int result = waiter_wait(&queue->waiter, &blocked.wait, timeout_ns);

    writer_end_turn(&queue->writer);
    if (blocked.wait.band || blocked.patience.wants_turn)
        bell_wake_next(blocked.wait.bell);
    return result;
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
            "queue '%s' is sealed; to replace it with an empty one: emberq create %s --fresh%s",
            queue->name, queue->name, header_kind_option(&queue->file.header));
    case -EMSGSIZE:
        if (queue->record_type)
            return fail(result,
                        "a message has %zu byte%s, and the records of queue '%s' have %" PRIu64
                        "; `emberq stat %s` shows its record type",
                        size, size == 1 ? "" : "s", queue->name, queue->file.header.max_message,
                        queue->name);
        return fail(result,
                    "a message of %zu bytes is over the limit of %" PRIu64
                    " for queue '%s'; create the queue with a larger --max-message",
                    size, queue->file.header.max_message, queue->name);
    default:
        return handle_result(queue, result);
    }
}

int push_refuse_call_queue(const emberq *queue)
{
    return fail(-EPROTOTYPE,
                "queue '%s' takes calls, and a push could get no reply; use emberq_call, or: "
                "emberq call %s",
                queue->name, queue->name);
}

static NEVER_INLINE int push_long_request(emberq *queue, struct envelope envelope,
                                          emberq_slice request, int64_t *timeout_ns)
{
    char *place = NULL;
    struct pushing pushing = {
        .writer = &queue->writer,
        .size = lesser(request.size, MESSAGE_SIZE_MAX + 1) + sizeof envelope,
        .reserved = (void **)&place,
    };
    int result = try_push(&pushing);

    if (result == -EAGAIN && *timeout_ns) {
        int64_t deadline = deadline_after(monotonic_ns(), *timeout_ns);

        result = wait_for_room(queue, &pushing, *timeout_ns);
        if (*timeout_ns > 0)
            *timeout_ns = deadline - (int64_t)lesser(monotonic_ns(), deadline - 1);
    }
    if (result < 0)
        return push_result(queue, result, request.size);
    memcpy(place, &envelope, sizeof envelope);
    emberq_short_copy(place + sizeof envelope, request.data, request.size);
    writer_commit(&queue->writer, pushing.size);
    return 0;
}

int push_request(emberq *queue, struct envelope envelope, emberq_slice request, int64_t *timeout_ns)
{
    struct {
        struct envelope envelope;
        char bytes[EMBERQ_SHORT_MESSAGE - sizeof envelope];
    } whole;

    if (likely(request.size <= sizeof whole.bytes)) {
        whole.envelope = envelope;
        emberq_short_copy(whole.bytes, request.data, request.size);

        int outcome = emberq_short_push(queue->writer.path, &whole, sizeof envelope + request.size);

        if (likely(outcome == EMBERQ_SHORT_DONE || outcome == EMBERQ_SHORT_WAKE))
            return outcome ? bell_wake(&queue->file.shared->readable) : 0;
    }
    return push_long_request(queue, envelope, request, timeout_ns);
}

static int push_waiting(emberq *queue, struct pushing *pushing, int64_t timeout_ns)
{
    int error = handle_check(queue);

    if (error)
        return error;
    if (header_takes_calls(&queue->file.header))
        return push_refuse_call_queue(queue);
    if (queue->writer.reserving)
        return fail_plainly(-EBUSY, "this handle has a reservation; commit or abort it first");
    if (pushing->batch && !pushing->batch->count)
        return 0;
    pace_before_push(&queue->waiter.pace, &queue->writer, pushing->batch ? 0 : pushing->size,
                     timeout_ns);
    pushing->writer = &queue->writer;

    int result = try_push(pushing);

    if (result == -EAGAIN && timeout_ns)
        result = wait_for_room(queue, pushing, timeout_ns);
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

NEVER_INLINE int emberq_short_push_rest(emberq *queue, const void *value, size_t size,
                                        int64_t timeout_ns, int outcome)
{
    if (outcome == EMBERQ_SHORT_WAKE)
        return bell_wake(&queue->file.shared->readable);
    if (outcome == EMBERQ_SHORT_LOST)
        queue->writer.has_lost = true;

    int result = emberq_push_records(queue, value, size, 1, timeout_ns);

    return result < 0 ? result : 0;
}

static NEVER_INLINE int push_long(emberq *queue, const void *data, size_t size, int64_t timeout_ns)
{
    int outcome =
        queue && data ? emberq_short_push(&queue->paths.writer, data, size) : EMBERQ_SHORT_DECLINED;

    return outcome ? emberq_short_push_rest(queue, data, size, timeout_ns, outcome) : 0;
}

static NEVER_INLINE int push_any_size(emberq *queue, const void *data, size_t size,
                                      int64_t timeout_ns)
{
    if (likely(size <= EMBERQ_SHORT_MESSAGE))
        return emberq_short_push_value(queue, data, size, timeout_ns);
    return push_long(queue, data, size, timeout_ns);
}

/* For a short message every call in here is a tail call, which spares saving registers. */
int emberq_push(emberq *queue, const void *data, size_t size, int64_t timeout_ns)
{
    RETURN_IF_USUAL(size, emberq_short_push_value(queue, data, size, timeout_ns));
    return push_any_size(queue, data, size, timeout_ns);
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
    if (queue->record_type && size != queue->writer.reserved)
        return push_result(queue, -EMSGSIZE, size);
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
