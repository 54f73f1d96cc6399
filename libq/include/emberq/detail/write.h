/*
 * Writing a group's records into the room that it has reserved. Stores cross the bus in packets, so
 * neighbouring lanes should write neighbouring bytes. Short messages are held in registers, and the
 * lanes trade chunks until each store is contiguous. A large one is read by all of them together.
 */
#ifndef EMBERQ_DETAIL_WRITE_H
#define EMBERQ_DETAIL_WRITE_H

#include <emberq/detail/copy.h>
#include <emberq/detail/group.h>
#include <emberq/detail/layout.h>

#define EMBERQ_SHORT_CHUNKS 4U
#define EMBERQ_SHORT_BYTES (16 * EMBERQ_SHORT_CHUNKS)
#define EMBERQ_SHARED_WRITE_BYTES 256U

struct emberq_outgoing {
    const unsigned char *prefix;
    const unsigned char *body;
    emberq_u32 prefix_size;
    emberq_u32 size; /* of both */
    int gathers;     /* the call has a prefix, if only an empty one */
    int alike;       /* it is short, and its size is a constant */
    struct emberq_chunk chunks[EMBERQ_SHORT_CHUNKS]; /* a copy, if the batch is short */
};

/* The chunk at `offset` of a message. */
EMBERQ_INLINE struct emberq_chunk emberq_outgoing_read(const struct emberq_outgoing *message,
                                                       emberq_u32 offset)
{
    struct emberq_chunk chunk =
        emberq_chunk_read(message->body, (int)(message->size - message->prefix_size),
                          (int)offset - (int)message->prefix_size);

    if (offset < message->prefix_size) {
        struct emberq_chunk front =
            emberq_chunk_read(message->prefix, (int)message->prefix_size, (int)offset);

        chunk.low |= front.low;
        chunk.high |= front.high;
    }
    return chunk;
}

/* `start` counts bytes from the port's base. */
EMBERQ_INLINE unsigned char *emberq_record_at(const emberq_gpu *queue, emberq_u64 start)
{
    return (unsigned char *)queue->data + ((EMBERQ_BYTES(queue->base) + start) & (queue->size - 1));
}

EMBERQ_INLINE emberq_u64 emberq_record_stamp(const emberq_gpu *queue, emberq_u64 start)
{
    return (queue->base + EMBERQ_POSITION(start)) ^ queue->salt;
}

/* The first record of a batch has no stamp until all of them are published. */
EMBERQ_INLINE struct emberq_chunk emberq_record_header(const emberq_gpu *queue, emberq_u64 start,
                                                       emberq_u32 size, int is_first)
{
    struct emberq_chunk header = {is_first ? 0
                                           : emberq_record_stamp(queue, start) ^ EMBERQ_STAMP_INNER,
                                  EMBERQ_SHAPE(size, EMBERQ_SPAN(size))};

    return header;
}

/* The lengths of records in chunks: for each of their low bits, the lanes that have it set. */
struct emberq_lengths {
    emberq_lanes ones, twos, fours;
};

/* The records that a group writes in one round. */
struct emberq_batch {
    emberq_lanes writers;
    emberq_u64 start;
    emberq_u32 offset; /* of the caller's record, if it is a writer */
    int is_short;      /* every record is */
    struct emberq_lengths lengths;
};

/* Measures the records that are `offered`, and returns the caller's end among them in bytes. */
EMBERQ_INLINE emberq_u64 emberq_batch_measure(struct emberq_batch *batch,
                                              const struct emberq_group *group,
                                              const emberq_gpu *queue,
                                              const struct emberq_outgoing *message, int offered)
{
    emberq_u32 length = (emberq_u32)EMBERQ_SPAN(message->size) / 16;
    struct emberq_lengths *lengths = &batch->lengths;
    emberq_u64 before = 0;

    if (message->alike) {
        emberq_lanes lanes = emberq_group_vote(group, offered);

        batch->is_short = 1;
        lengths->ones = length & 1 ? ~(emberq_lanes)0 : 0;
        lengths->twos = length & 2 ? ~(emberq_lanes)0 : 0;
        lengths->fours = length & 4 ? ~(emberq_lanes)0 : 0;
        return (emberq_raw_count(emberq_lanes_below(lanes, group->lane)) + 1) * length * 16;
    }
    batch->is_short = !emberq_group_vote(group, offered && message->size > EMBERQ_SHORT_BYTES);

    /* A vote for each bit is less code than a scan by shuffles, and leaves what the writers need.
     */
    EMBERQ_NO_UNROLL
    for (emberq_u32 bit = batch->is_short
                              ? 4
                              : 2U << emberq_raw_highest((emberq_u32)queue->max_message / 16 | 1);
         bit; bit /= 2) {
        lengths->fours = lengths->twos;
        lengths->twos = lengths->ones;
        lengths->ones = emberq_group_vote(group, offered && (length & bit));
        before = 2 * before + emberq_raw_count(emberq_lanes_below(lengths->ones, group->lane));
    }
    return (before + length) * 16;
}

/* The chunks of the short records of `lanes`. */
EMBERQ_INLINE emberq_u32 emberq_batch_chunks(const struct emberq_batch *batch, emberq_lanes lanes)
{
    return emberq_raw_count(batch->lengths.ones & lanes) +
           2 * emberq_raw_count(batch->lengths.twos & lanes) +
           4 * emberq_raw_count(batch->lengths.fours & lanes);
}

/* The lane whose record has chunk `at` of a short batch, and where that record begins. */
EMBERQ_INLINE emberq_u32 emberq_batch_find(const struct emberq_batch *batch, emberq_u32 at,
                                           emberq_u32 *first)
{
    emberq_u32 lane = 0;

    *first = 0;
    EMBERQ_NO_UNROLL
    for (emberq_u32 step = 1U << emberq_raw_highest(2 * emberq_raw_highest(batch->writers) + 1);
         step /= 2;) {
        emberq_u32 sum =
            emberq_batch_chunks(batch, emberq_lanes_below(batch->writers, lane + step));

        *first = sum <= at ? sum : *first;
        lane += sum <= at ? step : 0;
    }
    return lane;
}

/* In each turn the members store the next chunks of a short batch, whoever's they are. */
EMBERQ_INLINE void emberq_write_short(const struct emberq_group *group,
                                      const struct emberq_batch *batch, const emberq_gpu *queue,
                                      const struct emberq_outgoing *message)
{
    emberq_u32 total = emberq_batch_chunks(batch, batch->writers);

    EMBERQ_NO_UNROLL
    for (emberq_u32 done = 0; done < total; done += emberq_group_size(group)) {
        emberq_u32 at = done + emberq_group_rank(group);
        emberq_u32 first;
        emberq_u32 owner = emberq_batch_find(batch, at < total ? at : 0, &first);
        emberq_u32 size = message->alike
                              ? message->size
                              : emberq_raw_shuffle32(group->members, message->size, owner);
        emberq_u32 parts = message->alike ? (size + 15) / 16 : EMBERQ_SHORT_CHUNKS;
        struct emberq_chunk chunk =
            emberq_record_header(queue, batch->start + first * 16, size, first == 0);

        EMBERQ_NO_UNROLL
        for (emberq_u32 part = 0; part < parts; part++) {
            struct emberq_chunk offer = message->chunks[0];

            EMBERQ_UNROLL
            for (emberq_u32 i = 1; i < EMBERQ_SHORT_CHUNKS; i++)
                emberq_chunk_choose(&offer, message->chunks[i], i < parts && i == part);
            offer.low = emberq_raw_shuffle(group->members, offer.low, owner);
            offer.high = emberq_raw_shuffle(group->members, offer.high, owner);
            emberq_chunk_choose(&chunk, offer, at - first == part + 1);
        }
        if (at < total)
            emberq_raw_store_chunk(
                emberq_record_at(queue, batch->start + first * 16) + (at - first) * 16, chunk);
    }
}

/*
 * Reads each writer's message: into its chunks if the batch is short, and otherwise straight into
 * the ring. A lane first does what the others cannot reach or is not worth their help, and then
 * they go through the large messages together. One loop serves for all, as the reading is bulky.
 */
EMBERQ_INLINE void emberq_write_each(const struct emberq_group *group,
                                     const struct emberq_batch *batch, const emberq_gpu *queue,
                                     struct emberq_outgoing *mine)
{
    int writes = (int)(batch->writers >> group->lane & 1);
    int shares = mine->size >= EMBERQ_SHARED_WRITE_BYTES && !emberq_raw_is_private(mine->body);
    emberq_lanes owners = emberq_group_vote(group, writes && shares);
    struct emberq_outgoing message = *mine;
    emberq_u32 place = batch->offset;
    emberq_u32 end = !writes ? 0 : shares ? mine->prefix_size : mine->size;
    emberq_u32 offset = 0;
    emberq_u32 step = 16;

    if (writes && !batch->is_short)
        emberq_raw_store_chunk(
            emberq_record_at(queue, batch->start + place),
            emberq_record_header(queue, batch->start + place, mine->size, !place));
    for (;;) {
        unsigned char *payload = emberq_record_at(queue, batch->start + place) + 16;

        EMBERQ_NO_UNROLL
        for (; offset < end; offset += step) {
            struct emberq_chunk chunk = emberq_outgoing_read(&message, offset);

            if (!batch->is_short)
                emberq_raw_store_chunk(payload + offset, chunk);
            EMBERQ_UNROLL
            for (emberq_u32 i = 0; i < EMBERQ_SHORT_CHUNKS; i++)
                emberq_chunk_choose(&mine->chunks[i], chunk, offset == i * 16);
        }
        if (!owners)
            break;

        emberq_u32 owner = emberq_raw_highest(owners & (0 - owners));

        owners &= owners - 1;
        place = emberq_raw_shuffle32(group->members, batch->offset, owner);
        message.body = (const unsigned char *)emberq_raw_shuffle(group->members,
                                                                 (emberq_u64)mine->body, owner);
        message.size = end = emberq_raw_shuffle32(group->members, mine->size, owner);
        if (mine->gathers)
            message.prefix_size = emberq_raw_shuffle32(group->members, mine->prefix_size, owner);
        offset = (emberq_u32)EMBERQ_ALIGN16(message.prefix_size) + emberq_group_rank(group) * 16;
        step = emberq_group_size(group) * 16;
    }
}

#endif
