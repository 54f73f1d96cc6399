#include "core/requests.h"

/* What the daemon drops in one go. */
#define STALE_BYTES EMBERQ_POSITION(256 << 10)
#define STALE_BATCH 256

static bool has_caller(const struct file *file, const void *request, size_t size)
{
    return envelope_has_caller(file, envelope_read(request, size));
}

/* Only the leading ones, since dropping any other would split its hold. */
static int count_stale(const struct file *file, const emberq_message *requests, int count)
{
    int stale = 0;

    while (stale < count && !has_caller(file, requests[stale].data, requests[stale].size))
        stale++;
    return stale;
}

int requests_take(struct reader *reader, struct want *want)
{
    emberq_message *requests = want->messages;

    for (;;) {
        int count = reader_take_soon(reader, want);

        if (count == 1)
            inbox_expect(reader->file, envelope_read(requests->data, requests->size));

        int stale = count_stale(reader->file, requests, count);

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

/*
 * Once a ring's port has ended, all of it is stale. Elsewhere a request that is overwritten as it
 * is read has been claimed, so nothing is decided about it.
 */
static uint64_t end_of_stale(const struct file *file, struct walk walk)
{
    uint64_t end = walk.position;
    uint64_t position;
    uint32_t size;

    walk.limit = position_at_most(end + STALE_BYTES, walk.limit);
    if (walk.ring->phase != EMBERQ_REGION_OPEN)
        return walk.limit;
    walk.hops = false; /* a hole may be a living caller's push */
    while (walk_next(&walk, &position, &size) > 0) {
        speculation_begin();
        bool is_wanted = has_caller(file, ring_payload(walk.ring, position), size);
        speculation_end();
        if (is_wanted)
            break;
        end = walk.position;
    }
    return end;
}

int requests_drop_stale(struct reader *reader, uint32_t index)
{
    const struct ring *ring;
    int result = file_ring(reader->file, index, &ring);

    if (!ring)
        return result;

    struct walk walk = walk_begin(ring);
    uint64_t until = end_of_stale(reader->file, walk);

    if (!position_before(walk.position, until))
        return 0;
    for (int batch = 0; result >= 0 && batch < STALE_BATCH; batch++)
        result = reader_take_from(reader, index,
                                  &(struct want){STALE_BATCH, SIZE_MAX, ANY_SIZE, .until = &until});
    return result >= 0 || result == -EAGAIN ? ring_has_passed(ring, walk.position) : result;
}

/* Only a hint, since the orphan may be adopted and overwritten as it is read. */
static bool next_orphan_is_wanted(struct reader *reader)
{
    struct file *file = reader->file;
    const char *request = NULL;
    const struct ring *ring;
    struct orphan orphan;
    struct record record;
    struct range range;
    size_t size = 0;

    if (sources_find_orphan(&reader->sources, &orphan) <= 0)
        return false;
    speculation_begin();
    if (orphan.tray) {
        request = tray_payload(orphan.tray, tray_entry(orphan.tray, orphan.index), &size);
    } else if (hold_read(file, orphan.index, &range) && !file_ring(file, range.ring, &ring) &&
               ring && ring_read(ring, range.start, &record) == RECORD_MESSAGE) {
        request = ring_payload(ring, range.start);
        size = record.size;
    }
    bool is_wanted = request && has_caller(file, request, size);
    speculation_end();
    return is_wanted;
}

int requests_drop_stale_orphans(struct reader *reader)
{
    emberq_message requests[STALE_BATCH];
    int error = sources_refresh(&reader->sources);
    int dropped = 0;

    while (!error && dropped < STALE_BATCH && !next_orphan_is_wanted(reader)) {
        struct want want = {STALE_BATCH, SIZE_MAX, ANY_SIZE, .messages = requests};
        int count = reader_take_orphans(reader, &want);
        int stale = count_stale(reader->file, requests, count);

        if (count < 0)
            return count == -EAGAIN || count == -ENOBUFS ? dropped > 0 : count;
        holdings_settle(&reader->holdings, requests, stale, EMBERQ_ACK);
        holdings_settle(&reader->holdings, requests + stale, count - stale, EMBERQ_UNREAD);
        dropped += stale;
        if (stale < count)
            break;
    }
    return error ? error : dropped > 0;
}
