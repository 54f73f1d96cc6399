#include "core/requests.h"

#define STALE_AT_ONCE 4096

static bool has_caller(const struct file *file, const void *request, size_t size)
{
    return envelope_has_caller(file, envelope_read(request, size));
}

/* Only leading ones, since any other would split its hold. */
int requests_take(struct reader *reader, struct want *want)
{
    emberq_message *requests = want->messages;

    for (;;) {
        int count = reader_take_soon(reader, want);
        int stale = 0;

        while (stale < count &&
               !has_caller(reader->file, requests[stale].data, requests[stale].size))
            stale++;
        for (int i = stale; i < count; i++)
            if (requests[i].size < EMBERQ_ENVELOPE_BYTES)
                return -EBADMSG;
        if (likely(!stale))
            return count;

        int error = holdings_settle(&reader->holdings, requests, stale, EMBERQ_ACK);

        memmove(requests, requests + stale, (count - stale) * sizeof *requests);
        if (error || stale < count)
            return error ? error : count - stale;
    }
}

ALWAYS_INLINE int answer(struct file *file, const struct holding *request, const void *reply,
                         uint32_t size)
{
    if (!request->bytes)
        return -EINVAL;
    return inbox_answer(file, envelope_read(request->bytes, request->size), reply, size);
}

int request_reply(struct holdings *holdings, const emberq_message *request, const void *reply,
                  uint32_t size)
{
    struct holding found = holdings_find(holdings, request);
    int error = answer(holdings->file, &found, reply, size);

    return error ? error : holdings_ack_found(holdings, request, &found);
}

int requests_settle(struct holdings *holdings, const emberq_message *requests, size_t count,
                    int verdict)
{
    size_t ready = verdict == EMBERQ_ACK ? 0 : count;
    int failure = 0;

    while (ready < count && !failure) {
        struct holding found = holdings_find(holdings, &requests[ready]);

        failure = answer(holdings->file, &found, NULL, EMBERQ_NO_REPLY);
        ready += !failure;
    }

    int error = holdings_settle(holdings, requests, ready, verdict);

    return error ? error : failure;
}

/* A request that is overwritten as it is read has been claimed, so nothing is decided about it. */
static uint64_t end_of_stale(const struct file *file, struct walk walk)
{
    uint64_t end = walk.position;
    uint64_t position;
    uint32_t size;

    walk.hops &= walk.ring->index != 0; /* a hole there may be a living caller's push */
    for (int left = STALE_AT_ONCE; left && walk_next(&walk, &position, &size) > 0; left--) {
        speculation_begin();
        bool is_wanted = has_caller(file, ring_payload(walk.ring, position), size);
        speculation_end();
        if (is_wanted)
            break;
        end = walk.position;
    }
    return end;
}

int requests_drop_stale(struct file *file, uint32_t index)
{
    const struct ring *ring;
    int count = file_ring(file, index, &ring);

    if (!ring)
        return count;

    struct walk walk = walk_begin(ring);
    uint64_t until = end_of_stale(file, walk);
    struct emberq_short_reader path;
    struct reader reader;
    int dropped = 0;

    if (until == walk.position)
        return 0;
    reader_init(&reader, file, EMBERQ_DAEMON_SEAT, &path);
    for (; count >= 0 && dropped<STALE_AT_ONCE; dropped += count> 0 ? count : 0)
        count = reader_take_from(
            &reader, index, &(struct want){STALE_AT_ONCE, SIZE_MAX, ANY_SIZE, .until = &until});
    return count >= 0 || count == -EAGAIN ? dropped : count;
}
