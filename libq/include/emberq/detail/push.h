/*
 * A wave's push. In a round, the lanes that push to one port add up their sizes, their leader
 * reserves room for as many as fit, they write side by side, and one release store publishes them
 * all. The others go in a later round. Nobody waits between reserving and publishing.
 */
#ifndef EMBERQ_DETAIL_PUSH_H
#define EMBERQ_DETAIL_PUSH_H

#include <emberq/detail/copy.h>
#include <emberq/detail/credit.h>

struct emberq_outgoing {
    const unsigned char *prefix;
    const unsigned char *body;
    emberq_u32 prefix_size;
    emberq_u32 size; /* of both */
};

/*
 * The bytes that the port may have used, given the ring's `freed`. Positions wrap long before a
 * count of bytes does, so it is measured from the `recent` level.
 */
EMBERQ_INLINE emberq_u64 emberq_push_level(const emberq_gpu *queue, emberq_u64 recent, int order)
{
    emberq_u64 freed =
        emberq_atomic_load((const emberq_u64 *)queue->level, order, EMBERQ_SCOPE_SYSTEM);
    emberq_u64 gain = freed + EMBERQ_POSITION(queue->size - recent) - queue->base;

    return recent + (emberq_u64)((emberq_i64)gain >> EMBERQ_POSITION_SHIFT);
}

/* For the leader: the credit, refilled if it is short of `wanted`, or a negative errno. */
EMBERQ_INLINE emberq_i64 emberq_push_credit(const emberq_gpu *queue, emberq_u64 wanted,
                                            emberq_u64 *looks)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    emberq_u64 credit = emberq_credit_available(state);

    if (credit >= wanted || !emberq_look_is_due(state, looks))
        return (emberq_i64)credit;

    emberq_u64 granted = emberq_state_read(&state->granted);
    emberq_u64 level = emberq_push_level(queue, granted, EMBERQ_RELAXED);
    int status = emberq_port_status(queue);

    if (status)
        return status;
    /* Acquire F pairs with the consumers' release of `freed`: they have read what we overwrite. */
    if (level > granted)
        emberq_credit_refill(state, emberq_push_level(queue, granted, EMBERQ_ACQUIRE));
    emberq_look_count(state, looks);
    return (emberq_i64)emberq_credit_available(state);
}

/* For the leader: where its `bytes` start, counted from the port's base, or -1 after a race. */
EMBERQ_INLINE emberq_i64 emberq_push_reserve(struct emberq_port_state *state, emberq_u64 bytes)
{
    if (!emberq_credit_take(state, bytes))
        return -1;

    emberq_u64 start = emberq_atomic_add(&state->taken, bytes, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);

    emberq_credit_acquire(state, start + bytes);
    return (emberq_i64)start;
}

/* Writes the chunks that have some of the prefix in them, and returns the copy that is left. */
EMBERQ_INLINE struct emberq_copy emberq_push_prefix(unsigned char *payload,
                                                    const struct emberq_outgoing *message)
{
    struct emberq_copy rest = {payload, message->body, 0};
    emberq_u32 done = 0;

    for (; done < message->prefix_size; done += 16) {
        struct emberq_chunk chunk = {0, 0};

        for (emberq_u32 at = done; at < done + 16 && at < message->size; at++)
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): misreads a struct's bytes */
            emberq_chunk_put(&chunk, at - done,
                             at < message->prefix_size ? message->prefix[at]
                                                       : message->body[at - message->prefix_size]);
        *(struct emberq_chunk *)(payload + done) = chunk;
    }
    if (done < message->size) {
        rest.to += done;
        rest.from += done - message->prefix_size;
        rest.size = message->size - done;
    }
    return rest;
}

/* Writes and publishes the members' records, each at its own `start`. All the lanes help. */
EMBERQ_INLINE void emberq_push_write(const struct emberq_group *group, const emberq_gpu *queue,
                                     const struct emberq_outgoing *message, emberq_u64 start)
{
    emberq_u64 position = queue->base + EMBERQ_POSITION(start);
    emberq_u64 address = queue->data + (EMBERQ_BYTES(position) & (queue->size - 1));
    struct emberq_record *record = (struct emberq_record *)address;
    emberq_u64 stamp = position ^ queue->salt;
    struct emberq_chunk header = {stamp ^ EMBERQ_STAMP_INNER,
                                  EMBERQ_SHAPE(message->size, EMBERQ_SPAN(message->size))};
    struct emberq_copy copy = {0, 0, 0};

    emberq_raw_sync(group->lanes); /* the leader's acquire G comes before every lane's stores */
    if (emberq_group_led_by_me(group))
        emberq_atomic_store(&record->shape, header.high, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
    else if (emberq_group_includes_me(group))
        emberq_raw_store_header(record, header);
    if (emberq_group_includes_me(group))
        copy = emberq_push_prefix((unsigned char *)(record + 1), message);
    emberq_copy_among(group->lanes, copy, EMBERQ_PUSH);

    /* Release S pairs with a consumer's acquire of this stamp, and publishes the whole round. */
    if (emberq_group_led_by_me(group))
        emberq_atomic_store(&record->stamp, stamp ^ EMBERQ_STAMP_LEAD, EMBERQ_RELEASE,
                            EMBERQ_SCOPE_SYSTEM);
}

/* One round. A member gets 0, a negative errno or EMBERQ_ROUND_*. */
EMBERQ_INLINE int emberq_push_round(struct emberq_group group, const emberq_gpu *queue,
                                    const struct emberq_outgoing *message, emberq_u64 *looks)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    emberq_u64 span = EMBERQ_SPAN(message->size);
    emberq_u64 end = emberq_group_scan(&group, span);
    emberq_u64 total = emberq_group_last(&group, end);
    int left_out = EMBERQ_ROUND_AGAIN;
    emberq_i64 credit = 0;
    emberq_i64 start = 0;

    if (emberq_group_led_by_me(&group))
        credit = emberq_push_credit(queue, total, looks);
    credit = (emberq_i64)emberq_group_hear(&group, credit);
    if (credit < 0)
        return (int)credit;

    if ((emberq_u64)credit < total) {
        emberq_u64 room = emberq_group_led_by_me(&group) ? emberq_credit_room(state) : 0;

        if (span > emberq_group_hear(&group, room))
            left_out = EMBERQ_ROUND_BLOCKED;
        /* A message that is too large for now must not hold up smaller ones in later lanes. */
        if (!emberq_group_narrow(&group, span <= (emberq_u64)credit))
            return left_out;
        end = emberq_group_scan(&group, span);
        emberq_group_narrow(&group, end <= (emberq_u64)credit);
        total = emberq_group_last(&group, end);
    }

    if (emberq_group_led_by_me(&group))
        start = emberq_push_reserve(state, total);
    start = (emberq_i64)emberq_group_hear(&group, start);
    if (start < 0)
        return left_out;
    emberq_push_write(&group, queue, message, (emberq_u64)start + end - span);
    return emberq_group_includes_me(&group) ? 0 : left_out;
}

/* Every port gets a round before anyone pauses, so a full queue holds up no other. */
EMBERQ_INLINE int emberq_push_among(emberq_u64 lanes, emberq_gpu queue, const void *prefix,
                                    emberq_u32 prefix_size, const void *body, emberq_u32 body_size,
                                    emberq_i64 timeout_ns)
{
    struct emberq_outgoing message = {(const unsigned char *)prefix, (const unsigned char *)body,
                                      prefix_size, prefix_size + body_size};
    struct emberq_wait wait = {timeout_ns, 0, 0};
    emberq_u64 looks = EMBERQ_NEVER_LOOKED;
    int result = emberq_port_check(&queue, EMBERQ_PUSH);

    if (result > 0 && (emberq_u64)prefix_size + body_size > queue.max_message)
        result = -EMSGSIZE;

    for (emberq_u64 pending = emberq_raw_ballot(lanes, result > 0); pending;) {
        for (emberq_u64 waiting = pending; waiting;) {
            struct emberq_group group = emberq_group_next(lanes, &waiting, queue.state);
            int outcome = emberq_push_round(group, &queue, &message, &looks);

            if (emberq_group_includes_me(&group))
                result = outcome;
        }

        result = emberq_round_expire(result, &wait);

        emberq_u64 before = pending;

        pending = emberq_raw_ballot(lanes, result > 0);
        if (pending == before)
            emberq_wait_pause(&wait);
    }
    return result;
}

#endif
