/*
 * A wave's push. In a round, the lanes that push to one port add up their sizes, their leader
 * reserves room for as many as fit, they write side by side, and one release store publishes them
 * all. The others go in a later round. Nobody waits between reserving and publishing.
 */
#ifndef EMBERQ_DETAIL_PUSH_H
#define EMBERQ_DETAIL_PUSH_H

#include <emberq/detail/credit.h>
#include <emberq/detail/write.h>

/* A position's low bits are 0, so they can hold this, or a positive errno. */
#define EMBERQ_NO_POSITION EMBERQ_TAG_MASK

/* For the leader: brings the ring's `freed` and the port's status to the device. */
EMBERQ_INLINE void emberq_push_look(const emberq_gpu *queue, emberq_u32 awaited)
{
    struct emberq_port_state *state = emberq_state_held(queue);
    const emberq_u64 *level = (const emberq_u64 *)queue->level;
    emberq_u64 granted = emberq_state_read(&state->granted);
    emberq_u64 freed;
    emberq_u32 status;

    emberq_raw_poll(&freed, level);
    emberq_raw_poll32(&status, (const void *)queue->status);
    emberq_raw_arrive();

    /* Positions wrap long before a count of bytes does, so measure from the level so far. */
    emberq_i64 gain = (emberq_i64)(freed + EMBERQ_POSITION(queue->size - granted) - queue->base);

    if (!EMBERQ_GUARD(look_ends_after_refill))
        emberq_look_end(state, status, awaited);
    if (gain > 0 && !status) {
        emberq_raw_acquire(level); /* [freed] */

        emberq_u64 gained = emberq_credit_refill(state, granted + EMBERQ_BYTES(gain),
                                                 EMBERQ_RELEASE); /* [granted] */

        emberq_credit_give(state, EMBERQ_GUARD(refill_adds_its_gain) ? gained : EMBERQ_BYTES(gain));
    }
    emberq_look_end(state, status, awaited);
}

/*
 * For the leader: the credit in chunks << 1, and whether a look at the host is recent. Only a
 * second try asks for one.
 */
EMBERQ_INLINE emberq_u32 emberq_push_credit(const emberq_gpu *queue, int has_tried,
                                            emberq_u32 *awaited)
{
    struct emberq_port_state *state = emberq_state_held(queue);
    enum emberq_look look =
        has_tried ? emberq_look_begin(state, (emberq_u32)emberq_state_read(&state->looks), awaited)
                  : EMBERQ_LOOK_AWAITED;

    if (look == EMBERQ_LOOK_MINE)
        emberq_push_look(queue, *awaited);
    return emberq_credit_available(state) / 16 << 1 | (look != EMBERQ_LOOK_AWAITED);
}

EMBERQ_INLINE emberq_u64 emberq_push_granted(const struct emberq_port_state *state)
{
    return emberq_atomic_load(&state->granted, EMBERQ_ACQUIRE, EMBERQ_SCOPE_DEVICE); /* [granted] */
}

/* For the leader: the position of its `length` chunks, or EMBERQ_NO_POSITION after a race. */
EMBERQ_INLINE emberq_u64 emberq_push_reserve(const emberq_gpu *queue, emberq_u32 length)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    emberq_u32 bytes = length * 16;

    if (!emberq_credit_take(state, bytes)) {
        emberq_credit_give(state, bytes);
        return EMBERQ_NO_POSITION;
    }

    emberq_u64 start = emberq_state_add(&state->taken, bytes);

    /*
     * The refill that reached this far came before the credit that was just taken. The first load
     * is outside the loop, where it need not wait for `start`.
     */
    emberq_u64 granted = emberq_push_granted(state);

    while (granted < start + bytes)
        granted = emberq_push_granted(state);
    return queue->base + EMBERQ_POSITION(start);
}

/* Why a record of `length` chunks has not gone, given what emberq_push_credit() said. */
EMBERQ_INLINE int emberq_push_refusal(const emberq_gpu *queue, emberq_u32 length, emberq_u32 credit)
{
    return credit & 1 ? emberq_look_verdict(emberq_state_of(queue), length * 16)
                      : EMBERQ_ROUND_AGAIN;
}

/* The first stamp publishes the whole batch. */
EMBERQ_INLINE void emberq_push_publish(const emberq_gpu *queue, emberq_u64 position)
{
    emberq_atomic_store(&emberq_record_at(queue, position)->low,
                        position ^ queue->salt ^ EMBERQ_STAMP_LEAD, EMBERQ_RELEASE, /* [stamp] */
                        EMBERQ_SCOPE_SYSTEM);
}

/* One round. Members that are no longer `pending` help, and their result means nothing. */
EMBERQ_INLINE int emberq_push_round(struct emberq_group group, const emberq_gpu *queue,
                                    const struct emberq_outgoing *message, emberq_lanes pending,
                                    int has_tried, emberq_u32 *awaited)
{
    emberq_u32 length = emberq_record_length(message->hidden + message->size);
    emberq_u32 credit =
        emberq_group_led_by_me(&group) ? emberq_push_credit(queue, has_tried, awaited) : 0;

    credit = emberq_raw_shuffle32(group.members, credit, emberq_raw_highest(group.members));

    /* A message that is too large for now must not hold up smaller ones in later lanes. */
    int offered = (pending >> group.lane & 1) && length <= credit >> 1;
    emberq_u64 end = emberq_batch_measure(&group, message, pending, offered);
    int fits = offered && end <= credit >> 1;
    struct emberq_batch batch = {emberq_group_vote(&group, fits), 0, (emberq_u32)end};

    /* The last writer's end is the total, so it reserves, and later publishes. */
    emberq_u32 last = emberq_raw_highest(batch.writers ? batch.writers : group.members);

    batch.position = EMBERQ_NO_POSITION;
    if (fits && group.lane == last)
        batch.position = emberq_push_reserve(queue, batch.end);
    batch.position = emberq_raw_shuffle(group.members, batch.position, last);
    emberq_raw_sync(group.members); /* [granted] for all, and they see each other's bodies */

    if (!(batch.position & EMBERQ_TAG_MASK)) {
        emberq_batch_write(&group, &batch, queue, message);
        emberq_raw_sync(group.members); /* [stamp] */
        if (group.lane == last)
            emberq_push_publish(queue, batch.position);
        if (fits)
            return 0;
    }
    return emberq_push_refusal(queue, length, credit);
}

EMBERQ_INLINE int emberq_push_misfits(const emberq_gpu *queue, emberq_u64 size, emberq_u64 most)
{
    return queue->arena & EMBERQ_EXTRA_ONE_SIZE ? size != most : size > most;
}

/* EMBERQ_ROUND_AGAIN, or why a message of `size` bytes can never go. */
EMBERQ_INLINE int emberq_push_check(const emberq_gpu *queue, emberq_u64 size)
{
    int result = emberq_port_check(queue, EMBERQ_PUSH);
    int misfits = emberq_push_misfits(queue, size, queue->max_message);

    return result > 0 && misfits ? -EMSGSIZE : result;
}

/* Every group gets a round before anyone pauses, so a full queue holds up no other. */
EMBERQ_INLINE int emberq_push_among(emberq_lanes lanes, const emberq_gpu *queue,
                                    struct emberq_outgoing message, emberq_u64 size,
                                    emberq_i64 timeout_ns)
{
    int result = emberq_push_check(queue, size);
    emberq_lanes peers =
        emberq_raw_match(lanes, emberq_port_check(queue, EMBERQ_PUSH) > 0 ? queue->state : 0);
    struct emberq_wait wait = emberq_wait_begin(timeout_ns);
    emberq_lanes pending = emberq_raw_ballot(lanes, result > 0);
    emberq_u32 awaited = 0;

    EMBERQ_NO_UNROLL
    while (pending) {
        if (peers & pending) {
            int outcome = emberq_push_round(emberq_group_of(peers), queue, &message,
                                            peers & pending, wait.pauses != 0, &awaited);

            result = emberq_round_expire(result > 0 ? outcome : result, &wait);
        }
        pending = emberq_raw_ballot(lanes, result > 0);
        if (pending)
            emberq_wait_pause(&wait, emberq_port_longest_pause(queue->arena));
    }
    return result;
}

EMBERQ_INLINE struct emberq_outgoing emberq_outgoing_of(enum emberq_source source, const void *body,
                                                        emberq_u32 size)
{
    struct emberq_outgoing message = {source, 0, (const unsigned char *)body, 0, size, 0, 0, 0};

    return message;
}

EMBERQ_INLINE int emberq_push_bytes_among(emberq_lanes lanes, emberq_gpu queue, const void *data,
                                          emberq_u32 size, emberq_i64 timeout_ns)
{
    return emberq_push_among(lanes, &queue, emberq_outgoing_of(EMBERQ_FROM_BODY, data, size), size,
                             timeout_ns);
}

EMBERQ_INLINE int emberq_push_gather_among(emberq_lanes lanes, emberq_gpu queue, const void *prefix,
                                           emberq_u32 prefix_size, const void *body,
                                           emberq_u32 body_size, emberq_i64 timeout_ns)
{
    struct emberq_outgoing message = {EMBERQ_FROM_PARTS,
                                      (const unsigned char *)prefix,
                                      (const unsigned char *)body,
                                      prefix_size,
                                      prefix_size + body_size,
                                      0,
                                      0,
                                      0};

    return emberq_push_among(lanes, &queue, message, (emberq_u64)prefix_size + body_size,
                             timeout_ns);
}

EMBERQ_INLINE int emberq_push_value_among(emberq_lanes lanes, emberq_gpu queue, const void *value,
                                          emberq_u32 size, emberq_u32 alignment,
                                          emberq_i64 timeout_ns)
{
    struct emberq_chunk chunks[EMBERQ_SHORT_CHUNKS] = {{0, 0}};

    lanes = emberq_raw_alike(lanes, size);
    if (size > EMBERQ_SHORT_BYTES)
        return emberq_push_bytes_among(lanes, queue, value, size, timeout_ns);
    emberq_value_take(chunks, value, size, alignment);
    return emberq_push_among(lanes, &queue, emberq_outgoing_of(EMBERQ_FROM_VALUE, chunks, size),
                             size, timeout_ns);
}

/* For a block's first thread: the position of its record, or a positive errno. */
EMBERQ_INLINE emberq_u64 emberq_push_reserve_alone(const emberq_gpu *queue, emberq_u32 size,
                                                   emberq_i64 timeout_ns)
{
    emberq_u32 length = emberq_record_length(size);
    struct emberq_wait wait = emberq_wait_begin(timeout_ns);
    int result = emberq_push_check(queue, size);
    emberq_u32 awaited = 0;

    EMBERQ_NO_UNROLL
    while (result > 0) {
        emberq_u32 credit = emberq_push_credit(queue, wait.pauses != 0, &awaited);
        emberq_u64 position =
            length <= credit >> 1 ? emberq_push_reserve(queue, length) : EMBERQ_NO_POSITION;

        if (position != EMBERQ_NO_POSITION)
            return position;
        result = emberq_round_expire(emberq_push_refusal(queue, length, credit), &wait);
        if (result > 0)
            emberq_wait_pause(&wait, emberq_port_longest_pause(queue->arena));
    }
    return (emberq_u64)-result;
}

EMBERQ_INLINE int emberq_push_by_block(const emberq_gpu *queue, const void *data, emberq_u32 size,
                                       emberq_i64 timeout_ns)
{
    struct emberq_block_place place = emberq_raw_block_place();
    emberq_u64 position = 0;

    emberq_raw_block_sync(); /* or a reservation would be open while some thread is far behind */
    if (place.thread == 0)
        position = emberq_push_reserve_alone(queue, size, timeout_ns);
    position = emberq_raw_block_share(position);
    if (position & EMBERQ_TAG_MASK)
        return -(int)position;

    struct emberq_chunk *record = emberq_record_at(queue, position);

    EMBERQ_NO_UNROLL
    for (emberq_u32 at = place.thread; at < emberq_record_length(size); at += place.threads)
        emberq_raw_store_chunk(record + at, at ? emberq_chunk_read((const unsigned char *)data,
                                                                   (int)size, (int)at * 16 - 16)
                                               : emberq_record_header(queue, position, size, 1));
    emberq_raw_block_flush(); /* [stamp] */
    if (place.thread == 0)
        emberq_push_publish(queue, position);
    emberq_raw_block_sync(); /* so each thread's next message comes after this one */
    return 0;
}

#endif
