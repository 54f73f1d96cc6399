/*
 * A serving kernel's reply. It goes into the slot of the port's outbox that belongs to the
 * request's ticket, so it never waits, and the request's acknowledgement publishes it.
 */
#ifndef EMBERQ_DETAIL_REPLY_H
#define EMBERQ_DETAIL_REPLY_H

#include <emberq/detail/bytes.h>
#include <emberq/detail/pop.h>

/* 0, or why the request stays held. */
EMBERQ_INLINE int emberq_reply_check(const emberq_gpu *queue, const emberq_gpu_message *request,
                                     const struct emberq_box *outbox, emberq_u32 size)
{
    int result = emberq_port_check(queue, EMBERQ_POP);

    if (result < 0)
        return result;
    if (outbox->room == 1)
        return -EPROTOTYPE;
    return !request->data ? -EINVAL : size > outbox->room ? -EMSGSIZE : 0;
}

/* The lanes share each long reply that is not on a stack. A short one's chunks lie in planes. */
EMBERQ_INLINE void emberq_reply_write(emberq_lanes lanes, const struct emberq_box *outbox,
                                      emberq_u32 slot, const unsigned char *reply, emberq_u32 size)
{
    struct emberq_group group = emberq_group_of(lanes);
    int is_short = size <= EMBERQ_CELL_BYTES;
    int shares = !is_short && !emberq_raw_is_private(reply);
    emberq_lanes owners = emberq_group_vote(&group, shares);
    unsigned char *to = is_short
                            ? (unsigned char *)emberq_box_part(outbox, EMBERQ_PLANE_CHUNKS, slot)
                            : emberq_box_room(outbox, slot);
    struct emberq_share own = {to, reply, size, 0, 16};
    struct emberq_share share = {to, reply, shares ? 0 : size, 0, 16};

    emberq_raw_sync(lanes); /* they see each other's replies */
    for (emberq_u32 spread = is_short ? outbox->slots : 1;; spread = 1) {
        EMBERQ_NO_UNROLL
        for (emberq_u32 at = share.offset; at < share.size; at += share.step)
            emberq_raw_store_chunk(share.to + (emberq_u64)at * spread,
                                   emberq_chunk_read(share.from, (int)share.size, (int)at));
        if (!owners)
            break;
        share = emberq_share_next(&group, &owners, &own);
    }
    emberq_raw_sync(lanes); /* [mark] */
}

EMBERQ_INLINE int emberq_reply_among(emberq_lanes lanes, emberq_gpu queue,
                                     const emberq_gpu_message *request, struct emberq_bytes reply,
                                     emberq_i64 timeout_ns)
{
    struct emberq_box outbox = emberq_box_of(queue.salt, EMBERQ_OUTBOX_AT(queue.size));
    struct emberq_chunk chunks[EMBERQ_CELL_CHUNKS] = {{0, 0}};
    struct emberq_chunk head = {request->private_ticket, reply.size};
    emberq_u32 slot = emberq_slot_of(&queue, request->private_ticket);
    int result = emberq_reply_check(&queue, request, &outbox, reply.size);

    (void)timeout_ns;
    lanes = emberq_raw_alike(lanes, emberq_bytes_form(&reply));
    if (!reply.alignment)
        emberq_reply_write(lanes, &outbox, slot, reply.data, result ? 0 : reply.size);
    if (result)
        return result;
    if (reply.alignment)
        emberq_value_take(chunks, reply.data, reply.size, reply.alignment);
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        if (reply.alignment && i * 16 < reply.size)
            emberq_raw_store_chunk(emberq_box_part(&outbox, EMBERQ_PLANE_CHUNKS + i, slot),
                                   chunks[i]);
    emberq_raw_store_chunk(emberq_box_part(&outbox, EMBERQ_PLANE_HEADS, slot), head);
    emberq_pop_mark(&queue, request->private_ticket, EMBERQ_MARK_ACK, EMBERQ_RELEASE); /* [mark] */
    return 0;
}

#endif
