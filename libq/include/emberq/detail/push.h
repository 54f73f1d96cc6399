/*
 * A wave's push. In a round, the lanes that push to one port add up their sizes, their leader
 * reserves room for as many as fit, they write side by side, and one release store publishes them
 * all. The others go in a later round. Nobody waits between reserving and publishing.
 */
#ifndef EMBERQ_DETAIL_PUSH_H
#define EMBERQ_DETAIL_PUSH_H

#include <emberq/detail/credit.h>
#include <emberq/detail/write.h>

/* For the leader: brings the ring's `freed` to the device, and returns the port's status. */
EMBERQ_INLINE int emberq_push_look(const emberq_gpu *queue, int *looks)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    const emberq_u64 *level = (const emberq_u64 *)queue->level;
    emberq_u64 granted = emberq_state_read(&state->granted);
    emberq_u64 freed;
    emberq_u32 status;

    emberq_raw_poll(&freed, level);
    emberq_raw_poll32(&status, (const void *)queue->status);
    emberq_raw_arrive();
    if (status)
        return emberq_port_status(status);

    /* Positions wrap long before a count of bytes does, so measure from the level so far. */
    emberq_i64 gain = (emberq_i64)(freed + EMBERQ_POSITION(queue->size - granted) - queue->base);

    if (gain > 0) {
        /* Acquire F pairs with the consumers' release of `freed`: they have read what we reuse. */
        emberq_raw_acquire(level);
        emberq_credit_give(state, emberq_credit_refill(state, granted + EMBERQ_BYTES(gain)));
    }
    emberq_look_count(state, looks);
    return 0;
}

/* For the leader: the credit, or a negative errno. Only a second try asks the host for more. */
EMBERQ_INLINE int emberq_push_credit(const emberq_gpu *queue, int has_tried, int *looks)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    int status = has_tried && emberq_look_is_due(state, looks) ? emberq_push_look(queue, looks) : 0;

    return status ? status : emberq_credit_available(state);
}

/* For the leader: where its `bytes` start, counted from the port's base, or -1 after a race. */
EMBERQ_INLINE emberq_i64 emberq_push_reserve(struct emberq_port_state *state, emberq_u32 bytes)
{
    if (!emberq_credit_take(state, bytes, 0)) {
        emberq_credit_give(state, bytes);
        return -1;
    }

    emberq_u64 start = emberq_state_add(&state->taken, bytes);

    emberq_credit_acquire(state, start + bytes);
    return (emberq_i64)start;
}

/* Why a record of `span` bytes was left out of a round. */
EMBERQ_INLINE int emberq_push_refusal(const emberq_gpu *queue, emberq_u32 span, int has_tried)
{
    return has_tried && span > emberq_credit_room(emberq_state_of(queue)) ? EMBERQ_ROUND_BLOCKED
                                                                          : EMBERQ_ROUND_AGAIN;
}

/* Release S pairs with a consumer's acquire of this stamp, and publishes the whole batch. */
EMBERQ_INLINE void emberq_push_publish(const emberq_gpu *queue, emberq_u64 start)
{
    emberq_atomic_store((emberq_u64 *)emberq_record_at(queue, start),
                        emberq_record_stamp(queue, start) ^ EMBERQ_STAMP_LEAD, EMBERQ_RELEASE,
                        EMBERQ_SCOPE_SYSTEM);
}

/* One round. Members that are no longer `pending` help, and their result means nothing. */
EMBERQ_INLINE int emberq_push_round(struct emberq_group group, const emberq_gpu *queue,
                                    struct emberq_outgoing message, int pending, int has_tried,
                                    int *looks)
{
    emberq_u32 span = (emberq_u32)EMBERQ_SPAN(message.size);
    int credit = emberq_group_led_by_me(&group) ? emberq_push_credit(queue, has_tried, looks) : 0;

    credit = (int)emberq_raw_shuffle32(group.members, (emberq_u32)credit,
                                       emberq_raw_highest(group.members));
    if (credit < 0)
        return credit;

    /* A message that is too large for now must not hold up smaller ones in later lanes. */
    struct emberq_batch batch = {0, 0, 0, 0, {0, 0, 0}};
    int offered = pending && span <= (emberq_u32)credit;
    emberq_u64 end = emberq_batch_measure(&batch, &group, queue, &message, offered);
    int fits = offered && end <= (emberq_u32)credit;

    batch.writers = emberq_group_vote(&group, fits);
    batch.offset = (emberq_u32)end - span;

    /* The last writer's end is the total, so it reserves, and later publishes. */
    emberq_u32 last = batch.writers ? emberq_raw_highest(batch.writers) : group.lane;
    emberq_i64 start = -1;

    if (fits && group.lane == last)
        start = emberq_push_reserve(emberq_state_of(queue), (emberq_u32)end);
    batch.start = emberq_raw_shuffle(group.members, (emberq_u64)start, last);
    emberq_raw_sync(group.members); /* all see the refill and acquire G, and each other's bodies */

    if ((emberq_i64)batch.start >= 0) {
        if (!message.alike)
            emberq_write_each(&group, &batch, queue, &message);
        if (batch.is_short)
            emberq_write_short(&group, &batch, queue, &message);
        emberq_raw_sync(group.members);
        if (group.lane == last)
            emberq_push_publish(queue, batch.start);
        if (fits)
            return 0;
    }
    return emberq_push_refusal(queue, span, has_tried);
}

/* EMBERQ_ROUND_AGAIN, or why a message of `size` bytes can never go. */
EMBERQ_INLINE int emberq_push_check(const emberq_gpu *queue, emberq_u64 size)
{
    int result = emberq_port_check(queue, EMBERQ_PUSH);

    return result > 0 && size > queue->max_message ? -EMSGSIZE : result;
}

/* Every group gets a round before anyone pauses, so a full queue holds up no other. */
EMBERQ_INLINE int emberq_push_among(emberq_lanes lanes, const emberq_gpu *queue,
                                    const struct emberq_outgoing *message, int result,
                                    emberq_i64 timeout_ns)
{
    /* On the host back end, values of two types can meet at one call. They go separately. */
    emberq_lanes peers =
        emberq_raw_match(lanes, emberq_port_check(queue, EMBERQ_PUSH) < 0
                                    ? 0
                                    : queue->state + (message->alike ? 1 + message->size : 0));
    struct emberq_wait wait = emberq_wait_begin(timeout_ns);
    emberq_lanes pending = emberq_raw_ballot(lanes, result > 0);
    int looks = EMBERQ_NEVER_LOOKED;

    EMBERQ_NO_UNROLL
    for (int has_tried = 0; pending; has_tried = 1) {
        emberq_lanes before = pending;

        if (peers & pending) {
            int outcome = emberq_push_round(emberq_group_of(peers), queue, *message, result > 0,
                                            has_tried, &looks);

            result = emberq_round_expire(result > 0 ? outcome : result, &wait);
        }
        pending = emberq_raw_ballot(lanes, result > 0);
        if (has_tried && pending == before)
            emberq_wait_pause(&wait, emberq_port_longest_pause(queue->arena));
    }
    return result;
}

EMBERQ_INLINE struct emberq_outgoing emberq_outgoing_of(const void *body, emberq_u32 size)
{
    struct emberq_outgoing message = {0, (const unsigned char *)body, 0, size, 0, 0, {{0, 0}}};

    return message;
}

EMBERQ_INLINE int emberq_push_parts_among(emberq_lanes lanes, const emberq_gpu *queue,
                                          struct emberq_outgoing message, emberq_i64 timeout_ns)
{
    int result = emberq_push_check(queue, (emberq_u64)message.prefix_size + message.size);

    message.size += message.prefix_size;
    return emberq_push_among(lanes, queue, &message, result, timeout_ns);
}

EMBERQ_INLINE int emberq_push_bytes_among(emberq_lanes lanes, emberq_gpu queue, const void *data,
                                          emberq_u32 size, emberq_i64 timeout_ns)
{
    return emberq_push_parts_among(lanes, &queue, emberq_outgoing_of(data, size), timeout_ns);
}

EMBERQ_INLINE int emberq_push_gather_among(emberq_lanes lanes, emberq_gpu queue, const void *prefix,
                                           emberq_u32 prefix_size, const void *body,
                                           emberq_u32 body_size, emberq_i64 timeout_ns)
{
    struct emberq_outgoing message = emberq_outgoing_of(body, body_size);

    message.prefix = (const unsigned char *)prefix;
    message.prefix_size = prefix_size;
    message.gathers = 1;
    return emberq_push_parts_among(lanes, &queue, message, timeout_ns);
}

EMBERQ_INLINE int emberq_push_value_among(emberq_lanes lanes, emberq_gpu queue, const void *value,
                                          emberq_u32 size, emberq_u32 alignment,
                                          emberq_i64 timeout_ns)
{
    struct emberq_outgoing message =
        emberq_outgoing_of(size <= EMBERQ_SHORT_BYTES ? 0 : value, size);

    message.alike = size <= EMBERQ_SHORT_BYTES;
    if (message.alike)
        emberq_value_copy(message.chunks, value, size, alignment);
    return emberq_push_among(lanes, &queue, &message, emberq_push_check(&queue, size), timeout_ns);
}

/* For a block's first thread: where its record starts, or a negative errno. */
EMBERQ_INLINE emberq_i64 emberq_push_reserve_alone(const emberq_gpu *queue, emberq_u32 size,
                                                   emberq_i64 timeout_ns)
{
    emberq_u32 span = (emberq_u32)EMBERQ_SPAN(size);
    struct emberq_wait wait = emberq_wait_begin(timeout_ns);
    int result = emberq_push_check(queue, size);
    int looks = EMBERQ_NEVER_LOOKED;
    emberq_i64 start = -1;

    EMBERQ_NO_UNROLL
    for (int has_tried = 0; result > 0; has_tried = 1) {
        result = emberq_push_credit(queue, has_tried, &looks);
        if (result < 0 || ((emberq_u32)result >= span &&
                           (start = emberq_push_reserve(emberq_state_of(queue), span)) >= 0))
            break;
        result = emberq_round_expire(emberq_push_refusal(queue, span, has_tried), &wait);
        if (has_tried && result > 0)
            emberq_wait_pause(&wait, emberq_port_longest_pause(queue->arena));
    }
    return result < 0 ? result : start;
}

EMBERQ_INLINE int emberq_push_by_block(const emberq_gpu *queue, const void *data, emberq_u32 size,
                                       emberq_i64 timeout_ns)
{
    struct emberq_block_place place = emberq_raw_block_place();
    struct emberq_outgoing message = emberq_outgoing_of(data, size);
    emberq_i64 start = 0;

    emberq_raw_block_sync(); /* or a reservation would be open while some thread is far behind */
    if (place.thread == 0)
        start = emberq_push_reserve_alone(queue, size, timeout_ns);
    start = (emberq_i64)emberq_raw_block_share((emberq_u64)start);
    if (start < 0)
        return (int)start;

    unsigned char *record = emberq_record_at(queue, (emberq_u64)start);

    if (place.thread == 0)
        emberq_raw_store_chunk(record, emberq_record_header(queue, (emberq_u64)start, size, 1));
    EMBERQ_NO_UNROLL
    for (emberq_u32 offset = place.thread * 16; offset < size; offset += place.threads * 16)
        emberq_raw_store_chunk(record + 16 + offset, emberq_outgoing_read(&message, offset));
    emberq_raw_block_flush();
    if (place.thread == 0)
        emberq_push_publish(queue, (emberq_u64)start);
    emberq_raw_block_sync(); /* so each thread's next message comes after this one */
    return 0;
}

#endif
