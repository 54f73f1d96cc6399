/* What a lane does with a message that it has taken: hand it to its caller in place, or copy it. */
#ifndef EMBERQ_DETAIL_POP_H
#define EMBERQ_DETAIL_POP_H

#include <emberq/detail/copy.h>
#include <emberq/detail/share.h>
#include <emberq/detail/take.h>

typedef struct emberq_gpu_message {
    const void *data; /* aligned and padded to 16; valid until the message is settled */
    emberq_u32 size;
    emberq_u32 deliveries; /* 1 the first time */
    emberq_u64 private_ticket;
} emberq_gpu_message;

/* A lane has this many loads from the arena in flight at once. */
#define EMBERQ_READ_CHUNKS 4U
#define EMBERQ_READ_BYTES (16 * EMBERQ_READ_CHUNKS)

/* The payload in the arena, ready for ordinary loads. */
EMBERQ_INLINE const unsigned char *emberq_pop_payload(const emberq_gpu *queue,
                                                      const struct emberq_incoming *incoming)
{
    const struct emberq_chunk *head = emberq_cell_part(queue, EMBERQ_PLANE_HEADS, incoming->ticket);

    if (!EMBERQ_GUARD(ack_follows_arena_read))
        emberq_pop_mark(queue, incoming->ticket, EMBERQ_MARK_ACK, EMBERQ_RELAXED);
    emberq_raw_acquire(&head->low); /* [cell] */
    return (const unsigned char *)queue->data + EMBERQ_TRAY_ARENA(queue->size) +
           incoming->place * 16UL;
}

/* It takes only a message of `size` bytes, or any if that is 0. */
EMBERQ_INLINE int emberq_acquire_sized_among(emberq_lanes lanes, emberq_gpu queue, emberq_u32 size,
                                             emberq_gpu_message *message, emberq_i64 timeout_ns)
{
    struct emberq_incoming incoming =
        emberq_incoming_of(size ? EMBERQ_FIT_EXACTLY : EMBERQ_FIT_ANY, size ? size : ~0U);
    emberq_gpu_message taken = {0, 0, 0, 0};
    int result = emberq_take_among(lanes, &queue, &incoming, timeout_ns);

    if (result == 0) {
        /* The mark comes second, or on AMD the payload's fence would wait for it. */
        taken.data = emberq_pop_payload(&queue, &incoming);
        emberq_pop_mark(&queue, incoming.ticket, EMBERQ_MARK_TAKEN, EMBERQ_RELAXED);
        taken.size = incoming.size;
        taken.deliveries = incoming.earlier + 1;
        taken.private_ticket = incoming.ticket;
    }
    *message = taken;
    emberq_raw_part(lanes, result != -EAGAIN || timeout_ns == 0);
    return result;
}

EMBERQ_INLINE int emberq_acquire_among(emberq_lanes lanes, emberq_gpu queue,
                                       emberq_gpu_message *message, emberq_i64 timeout_ns)
{
    return emberq_acquire_sized_among(lanes, queue, 0, message, timeout_ns);
}

/* Copies the chunks at `offset` and at every `step` after it out of the arena. */
EMBERQ_INLINE void emberq_read_chunks(unsigned char *to, const unsigned char *from, emberq_u32 size,
                                      emberq_u32 offset, emberq_u32 step)
{
    EMBERQ_NO_UNROLL
    for (; offset < size; offset += EMBERQ_READ_CHUNKS * step) {
        struct emberq_chunk chunks[EMBERQ_READ_CHUNKS] = {{0, 0}};

        EMBERQ_UNROLL
        for (emberq_u32 i = 0; i < EMBERQ_READ_CHUNKS; i++)
            if (offset + i * step < size)
                emberq_raw_fetch(&chunks[i], from + offset + i * step);
        emberq_raw_arrive();
        EMBERQ_UNROLL
        for (emberq_u32 i = 0; i < EMBERQ_READ_CHUNKS; i++)
            if (offset + i * step < size)
                emberq_chunk_write(to + offset + i * step, size - offset - i * step, chunks[i]);
    }
}

/*
 * Makes each lane's copy, which may be of no bytes. A lane by itself takes a trip for each batch,
 * at the same time as the others. Together they take about one for each message. So they share
 * those that have more batches than there are messages, unless the buffer is on a lane's stack.
 */
EMBERQ_INLINE void emberq_read_among(emberq_lanes lanes, unsigned char *buffer,
                                     const unsigned char *payload, emberq_u32 size)
{
    struct emberq_group group = emberq_group_of(lanes);
    emberq_u32 messages = emberq_raw_count(emberq_group_vote(&group, size > EMBERQ_READ_BYTES));
    int shares = size > (messages + 1) * EMBERQ_READ_BYTES && !emberq_raw_is_private(buffer);
    emberq_lanes owners = emberq_group_vote(&group, shares);
    struct emberq_share own = {buffer, payload, size, 0, 16};
    struct emberq_share share = {buffer, payload, shares ? 0 : size, 0, 16};

    emberq_raw_sync(lanes); /* [cell] for the helpers too */
    for (;;) {
        emberq_read_chunks(share.to, share.from, share.size, share.offset, share.step);
        if (!owners)
            break;
        share = emberq_share_next(&group, &owners, &own);
    }
    emberq_raw_sync(lanes); /* [mark] */
}

/* A lane has read all of a cell before it knows it whole, so that copy's ack needs no release. */
EMBERQ_INLINE void emberq_pop_acknowledge(const emberq_gpu *queue,
                                          const struct emberq_incoming *incoming)
{
    if (incoming->is_in_cell)
        emberq_pop_mark(queue, incoming->ticket, EMBERQ_MARK_ACK, EMBERQ_RELAXED);
    else
        emberq_pop_mark(queue, incoming->ticket, EMBERQ_MARK_ACK, EMBERQ_RELEASE); /* [mark] */
}

EMBERQ_INLINE int emberq_pop_among(emberq_lanes lanes, const emberq_gpu *queue, enum emberq_fit fit,
                                   void *buffer, emberq_u32 capacity, emberq_u32 *size,
                                   emberq_i64 timeout_ns)
{
    struct emberq_incoming incoming = emberq_incoming_of(fit, capacity);
    int result = emberq_take_among(lanes, queue, &incoming, timeout_ns);
    emberq_u32 bytes = result == 0 ? incoming.size : 0;
    const unsigned char *payload = 0;

    if (!EMBERQ_GUARD(ack_follows_copy) && result == 0)
        emberq_pop_acknowledge(queue, &incoming);
    if (size && (result == 0 || result == -EMSGSIZE))
        *size = incoming.size;
    if (result == 0 && !incoming.is_in_cell) {
        emberq_pop_mark(queue, incoming.ticket, EMBERQ_MARK_TAKEN, EMBERQ_RELAXED);
        payload = emberq_pop_payload(queue, &incoming);
    } else {
        EMBERQ_UNROLL
        for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
            if (i * 16 < bytes)
                emberq_chunk_write((unsigned char *)buffer + i * 16, bytes - i * 16,
                                   incoming.cell.chunks[i]);
    }
    if (emberq_raw_ballot(lanes, payload != 0))
        emberq_read_among(lanes, (unsigned char *)buffer, payload, payload ? bytes : 0);
    if (result == 0)
        emberq_pop_acknowledge(queue, &incoming);
    emberq_raw_part(lanes, result != -EAGAIN || timeout_ns == 0);
    return result;
}

EMBERQ_INLINE int emberq_pop_bytes_among(emberq_lanes lanes, emberq_gpu queue, void *buffer,
                                         emberq_u32 capacity, emberq_u32 *size,
                                         emberq_i64 timeout_ns)
{
    return emberq_pop_among(lanes, &queue, EMBERQ_FIT_UP_TO, buffer, capacity, size, timeout_ns);
}

/* A value that a cell can hold passes through registers, and the lanes need not help each other. */
EMBERQ_INLINE int emberq_pop_value_among(emberq_lanes lanes, emberq_gpu queue, void *value,
                                         emberq_u32 size, emberq_u32 alignment,
                                         emberq_i64 timeout_ns)
{
    lanes = emberq_raw_alike(lanes, size);
    if (size > EMBERQ_CELL_BYTES)
        return emberq_pop_among(lanes, &queue, EMBERQ_FIT_EXACTLY, value, size, 0, timeout_ns);

    struct emberq_incoming incoming = emberq_incoming_of(EMBERQ_FIT_EXACTLY, size);
    int result = emberq_take_among(lanes, &queue, &incoming, timeout_ns);

    if (result == 0 && !incoming.is_in_cell) {
        const unsigned char *payload = emberq_pop_payload(&queue, &incoming);

        EMBERQ_UNROLL
        for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
            if (i * 16 < size)
                emberq_raw_fetch(&incoming.cell.chunks[i], payload + i * 16);
        emberq_raw_arrive();
    }
    if (result == 0) {
        if (!EMBERQ_GUARD(ack_follows_copy))
            emberq_pop_acknowledge(&queue, &incoming);
        emberq_value_copy(value, incoming.cell.chunks, size, alignment);
        emberq_pop_acknowledge(&queue, &incoming);
    }
    emberq_raw_part(lanes, result != -EAGAIN || timeout_ns == 0);
    return result;
}

#endif
