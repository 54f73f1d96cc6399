/*
 * Writing a group's records into the room that it has reserved. Stores cross the bus in packets, so
 * neighbouring lanes should write neighbouring bytes. In each turn the members therefore store the
 * next chunks of the batch, whoever's they are. A lane reads its chunk from the owner's buffer if
 * it can reach that. What is in registers or on a stack, the owner reads and passes on.
 */
#ifndef EMBERQ_DETAIL_WRITE_H
#define EMBERQ_DETAIL_WRITE_H

#include <emberq/detail/box.h>
#include <emberq/detail/copy.h>
#include <emberq/detail/group.h>

/* Lanes pass on this much of a message. With more than that out of reach, each writes its own. */
#define EMBERQ_SHORT_CHUNKS 4U
#define EMBERQ_SHORT_BYTES (16 * EMBERQ_SHORT_CHUNKS)

/* It is a constant, so a call has only the code for its own. */
enum emberq_source {
    EMBERQ_FROM_BODY,
    EMBERQ_FROM_PARTS, /* a prefix and a body */
    EMBERQ_FROM_VALUE  /* `body` is whole chunks, and the size is a short constant */
};

struct emberq_outgoing {
    enum emberq_source source;
    const unsigned char *prefix;
    const unsigned char *body;
    emberq_u32 prefix_size;
    emberq_u32 size;   /* of both */
    emberq_u32 hidden; /* a constant: the bytes of an envelope before them, made of these, or 0 */
    emberq_u32 slot, number;
};

/* The records that a group writes in one round. Its places and lengths are in chunks. */
struct emberq_batch {
    emberq_lanes writers;
    emberq_u64 position;
    emberq_u32 end; /* of the caller's record, if it is a writer */
};

/* EMBERQ_SPAN() in chunks, and in 32 bits. */
EMBERQ_INLINE emberq_u32 emberq_record_length(emberq_u32 size)
{
    return (size + 31) / 16;
}

EMBERQ_INLINE struct emberq_chunk *emberq_record_at(const emberq_gpu *queue, emberq_u64 position)
{
    return (struct emberq_chunk *)(queue->data + (EMBERQ_BYTES(position) & (queue->size - 1)));
}

/* The first record of a batch has no stamp until all of them are published. */
EMBERQ_INLINE struct emberq_chunk emberq_record_header(const emberq_gpu *queue, emberq_u64 position,
                                                       emberq_u32 size, int is_first)
{
    struct emberq_chunk header = {is_first ? 0 : position ^ queue->salt ^ EMBERQ_STAMP_INNER,
                                  (emberq_u64)emberq_record_length(size) << 32 | size};

    return header;
}

/* The chunk at `offset` of a message. Only a constant index keeps a value in registers. */
EMBERQ_INLINE struct emberq_chunk emberq_outgoing_read(const struct emberq_outgoing *message,
                                                       int offset)
{
    struct emberq_chunk chunk = {0, 0};
    int prefix_size = (int)message->prefix_size;

    if (message->source == EMBERQ_FROM_VALUE) {
        EMBERQ_UNROLL
        for (int i = 0; i < (int)EMBERQ_SHORT_CHUNKS; i++)
            emberq_chunk_choose(&chunk, ((const struct emberq_chunk *)message->body)[i],
                                i == 0 || (i * 16 < (int)message->size && offset == i * 16));
        return chunk;
    }
    chunk =
        emberq_chunk_read(message->body, (int)message->size - prefix_size, offset - prefix_size);
    if (message->source == EMBERQ_FROM_PARTS && offset < prefix_size) {
        struct emberq_chunk front = emberq_chunk_read(message->prefix, prefix_size, offset);

        chunk.low |= front.low;
        chunk.high |= front.high;
    }
    return chunk;
}

/* The end of the caller's record, if those that are `offered` lie in the order of their lanes. */
EMBERQ_INLINE emberq_u64 emberq_batch_measure(const struct emberq_group *group,
                                              const struct emberq_outgoing *message,
                                              emberq_lanes pending, int offered)
{
    emberq_u32 length = emberq_record_length(message->hidden + message->size);
    emberq_u64 end = length;

    if (message->source == EMBERQ_FROM_VALUE)
        return length * (1 + emberq_raw_count(emberq_lanes_below(pending, group->lane)));

    /* A vote for each bit is less code than a scan by shuffles. */
    emberq_u32 bit = 1;

    EMBERQ_NO_UNROLL
    do {
        end += (emberq_u64)bit * emberq_group_count_before(group, offered && (length & bit));
        bit *= 2;
    } while (emberq_group_vote(group, offered && length >= bit));
    return end;
}

/* The lane whose record has chunk `at` of the batch, and where that record begins. */
EMBERQ_INLINE emberq_u32 emberq_batch_find(const struct emberq_group *group,
                                           const struct emberq_batch *batch,
                                           const struct emberq_outgoing *message, emberq_u32 at,
                                           emberq_u32 *first)
{
    emberq_u32 length = emberq_record_length(message->hidden + message->size);
    emberq_u32 last = emberq_raw_highest(batch->writers);
    emberq_u32 lane = 0;

    /* It looks for the last lane before which the records end no later than `at`. */
    *first = 0;
    EMBERQ_NO_UNROLL
    for (emberq_u32 step = 1U << emberq_raw_highest(2 * last + 1); step /= 2;) {
        emberq_lanes before = emberq_lanes_below(batch->writers, lane + step);
        emberq_u32 end = length * emberq_raw_count(before);

        if (message->source != EMBERQ_FROM_VALUE)
            end = emberq_raw_shuffle32(group->members, batch->end,
                                       before ? emberq_raw_highest(before) : last);
        end = before ? end : 0;
        *first = end <= at ? end : *first;
        lane += end <= at ? step : 0;
    }
    return lane;
}

/* The owner's message as the caller can read it: with no prefix, and no body if that is private. */
EMBERQ_INLINE struct emberq_outgoing emberq_outgoing_borrow(const struct emberq_group *group,
                                                            const struct emberq_outgoing *mine,
                                                            emberq_u32 owner)
{
    struct emberq_outgoing theirs = {mine->source, 0, 0, 0, mine->size, mine->hidden, 0, 0};

    if (mine->source == EMBERQ_FROM_VALUE)
        return theirs;
    theirs.size = emberq_raw_shuffle32(group->members, mine->size, owner);
    theirs.body = (const unsigned char *)emberq_raw_shuffle(
        group->members, emberq_raw_is_private(mine->body) ? 0 : (emberq_u64)mine->body, owner);
    if (mine->source == EMBERQ_FROM_PARTS)
        theirs.prefix_size = emberq_raw_shuffle32(group->members, mine->prefix_size, owner);
    return theirs;
}

/* The envelope of the owner's request. */
EMBERQ_INLINE struct emberq_chunk emberq_outgoing_envelope(const struct emberq_group *group,
                                                           const emberq_gpu *queue,
                                                           const struct emberq_outgoing *mine,
                                                           emberq_u32 owner)
{
    struct emberq_chunk envelope = {(queue->max_message & ~EMBERQ_ADDRESS_SLOT) |
                                        emberq_raw_shuffle32(group->members, mine->slot, owner),
                                    emberq_raw_shuffle32(group->members, mine->number, owner)};

    return envelope;
}

/*
 * Gets the chunk at `offset` of the owner's message, if the caller `wants` one. In the first pass
 * the lanes read what they can reach. In each further one, the writers pass on their next chunk.
 * One loop serves for both, because reading takes much code.
 */
EMBERQ_INLINE void emberq_batch_read(const struct emberq_group *group,
                                     const struct emberq_outgoing *mine, int writes,
                                     struct emberq_outgoing from, emberq_u32 owner, int offset,
                                     int wants, struct emberq_chunk *chunk)
{
    int is_value = mine->source == EMBERQ_FROM_VALUE;
    int is_mine = owner == group->lane;
    int gets = wants && (is_mine || (from.body && offset >= (int)from.prefix_size));
    int reads = gets;
    int at = offset;
    int passed = is_value ? 0 : -16; /* the offset that is being passed on */

    EMBERQ_NO_UNROLL
    do {
        struct emberq_chunk read = {0, 0};

        if (passed >= 0) {
            reads = writes;
            at = passed;
            gets = wants && offset == passed;
        }
        if (passed >= 0 || is_mine)
            from = *mine;
        if (reads)
            read = emberq_outgoing_read(&from, at);
        if (passed >= 0) {
            read.low = emberq_raw_shuffle(group->members, read.low, owner);
            read.high = emberq_raw_shuffle(group->members, read.high, owner);
        }
        emberq_chunk_choose(chunk, read, gets);
        wants = wants && !gets;
        passed += 16;
    } while (is_value ? passed < (int)mine->size : emberq_group_vote(group, wants) != 0);
}

EMBERQ_INLINE void emberq_batch_write(const struct emberq_group *group,
                                      const struct emberq_batch *batch, const emberq_gpu *queue,
                                      const struct emberq_outgoing *mine)
{
    int is_value = mine->source == EMBERQ_FROM_VALUE;
    int writes = is_value || (batch->writers >> group->lane & 1);
    emberq_u32 length = emberq_record_length(mine->hidden + mine->size);
    emberq_u32 at = emberq_group_rank(group);
    emberq_u32 step = emberq_group_size(group);
    emberq_u32 end = length * emberq_raw_count(batch->writers);

    if (!is_value) {
        emberq_u32 unreachable = emberq_raw_is_private(mine->body) ? mine->size : mine->prefix_size;

        end = emberq_raw_shuffle32(group->members, batch->end, emberq_raw_highest(batch->writers));
        if (emberq_group_vote(group, writes && unreachable > EMBERQ_SHORT_BYTES)) {
            end = writes ? batch->end : 0;
            at = batch->end - length;
            step = 1;
        }
    }

    EMBERQ_NO_UNROLL
    do {
        emberq_u32 first;
        emberq_u32 owner = emberq_batch_find(group, batch, mine, at < end ? at : 0, &first);
        struct emberq_outgoing theirs = emberq_outgoing_borrow(group, mine, owner);
        emberq_u64 position = batch->position + EMBERQ_POSITION(16) * first;
        struct emberq_chunk chunk =
            emberq_record_header(queue, position, mine->hidden + theirs.size, first == 0);

        if (mine->hidden)
            emberq_chunk_choose(&chunk, emberq_outgoing_envelope(group, queue, mine, owner),
                                at != first);
        emberq_batch_read(group, mine, writes, theirs, owner,
                          (int)(at - first) * 16 - 16 - (int)mine->hidden,
                          at < end && at != first && (!mine->hidden || at != first + 1), &chunk);
        if (at < end)
            emberq_raw_store_chunk(emberq_record_at(queue, position) + (at - first), chunk);
        at += step;
    } while (emberq_group_vote(group, at < end));
}

#endif
