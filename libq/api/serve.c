#include "api/serve.h"

#include "api/error.h"
#include "core/requests.h"

#define SETTLE_BATCH 128

static size_t with_envelope(size_t size)
{
    return size > MESSAGE_SIZE_MAX ? size : size + EMBERQ_ENVELOPE_BYTES;
}

static int pop_request(struct reader *reader, struct want *want)
{
    emberq_message request;
    struct want in_place = {1, with_envelope(want->capacity), with_envelope(want->exact),
                            .messages = &request};
    int count = requests_take(reader, &in_place);

    want->refused = in_place.refused - EMBERQ_ENVELOPE_BYTES;
    if (count < 0)
        return count;
    emberq_short_copy(want->buffer, (const char *)request.data + EMBERQ_ENVELOPE_BYTES,
                      request.size - EMBERQ_ENVELOPE_BYTES);
    if (want->sizes)
        *want->sizes = request.size - EMBERQ_ENVELOPE_BYTES;

    int error = requests_settle(&reader->holdings, &request, 1, EMBERQ_ACK);

    if (error)
        holdings_settle(&reader->holdings, &request, 1, EMBERQ_UNREAD);
    return error ? error : 1;
}

int serve_take(struct reader *reader, struct want *want)
{
    if (!want->messages)
        return pop_request(reader, want);

    int count = requests_take(reader, want);

    serve_widen(want->messages, count > 0 ? count : 0, -(ptrdiff_t)EMBERQ_ENVELOPE_BYTES);
    return count;
}

int serve_settle(struct holdings *holdings, const emberq_message *requests, size_t count,
                 int verdict)
{
    int error = 0;

    for (size_t done = 0; !error && done < count; done += SETTLE_BATCH) {
        emberq_message whole[SETTLE_BATCH];
        size_t batch = lesser(count - done, SETTLE_BATCH);

        memcpy(whole, requests + done, batch * sizeof *whole);
        serve_widen(whole, batch, EMBERQ_ENVELOPE_BYTES);
        error = requests_settle(holdings, whole, batch, verdict);
    }
    return error;
}

int emberq_reply(emberq *queue, const emberq_message *request, const void *reply, size_t size)
{
    if (!handle_takes_calls(queue))
        return handle_refuse_calls(queue);
    if (!request || (!reply && size))
        return fail_plainly(-EINVAL, request ? "the reply is NULL" : "the request is NULL");
    if (size > MESSAGE_SIZE_MAX)
        return fail(-EMSGSIZE, "a reply of %zu bytes is over the fixed limit of %llu", size,
                    MESSAGE_SIZE_MAX);

    int error = request_reply(&queue->reader.holdings, request, reply, size);

    return error ? handle_result(queue, error) : 0;
}
