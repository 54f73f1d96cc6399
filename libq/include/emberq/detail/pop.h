/*
 * A wave's pop. The port's feeder thread copies messages into a tray and issues a ticket for each.
 * In a round, the leader takes tickets for as many of its lanes as there is credit for, and each
 * lane reads the entry that its ticket names. Marks tell the feeder what has become of a message.
 */
#ifndef EMBERQ_DETAIL_POP_H
#define EMBERQ_DETAIL_POP_H

#include <emberq/detail/copy.h>
#include <emberq/detail/credit.h>

typedef struct emberq_gpu_message {
    const void *data; /* aligned and padded to 16; valid until the message is settled */
    emberq_u32 size;
    emberq_u32 deliveries; /* 1 the first time */
    emberq_u64 private_ticket;
} emberq_gpu_message;

/* For a caller that is told to come back while another lane still holds the last messages. */
#define EMBERQ_SEALED_PAUSE_NS (EMBERQ_LONGEST_PAUSE_NS / 8)

/* With a release, this is release M: the feeder reuses the payload once it acquires the mark. */
EMBERQ_INLINE void emberq_pop_mark(const emberq_gpu *queue, emberq_u64 ticket, emberq_u64 mark,
                                   int order)
{
    emberq_u64 *marks = (emberq_u64 *)(queue->data + EMBERQ_TRAY_MARKS(queue->size));

    emberq_atomic_store(&marks[ticket & (queue->size - 1)], ticket << 2 | mark, order,
                        EMBERQ_SCOPE_SYSTEM);
}

EMBERQ_INLINE emberq_u64 emberq_tray_read(const emberq_u64 *word, int order)
{
    return emberq_atomic_load(word, order, EMBERQ_SCOPE_SYSTEM);
}

/* Brings the tray's level to the device, and returns the port's status. The loads share a trip. */
EMBERQ_INLINE int emberq_pop_refill(const emberq_gpu *queue)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    const emberq_u64 *level = (const emberq_u64 *)queue->level;
    emberq_u64 issued = emberq_tray_read(&level[0], EMBERQ_RELAXED) - queue->base;
    emberq_u64 largest = emberq_tray_read(&level[1], EMBERQ_RELAXED);
    int status = emberq_port_status(queue);

    if ((emberq_i64)issued > (emberq_i64)emberq_state_read(&state->granted)) {
        emberq_atomic_max(&state->largest, largest, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
        emberq_credit_refill(state, issued);
    }
    return status;
}

/* For the leader: takes credit for up to `wanted` tickets and says how many, or else `*why` not. */
EMBERQ_INLINE emberq_u64 emberq_pop_credit(const emberq_gpu *queue, emberq_u64 wanted,
                                           emberq_u64 *looks, int *why)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    emberq_u64 credit = emberq_credit_available(state);
    int status = 0;

    if (credit < wanted && emberq_look_is_due(state, looks)) {
        status = emberq_pop_refill(queue);
        if (!status)
            emberq_look_count(state, looks);
        credit = emberq_credit_available(state);
    }
    if (credit > wanted)
        credit = wanted;
    if (credit && emberq_credit_take(state, credit))
        return credit;
    if (emberq_credit_room(state) == 0)
        *why = status ? status : EMBERQ_ROUND_BLOCKED;
    return 0;
}

/* Reads the entry of an issued ticket. Returns 0, -EBADMSG, or EMBERQ_ROUND_AGAIN if it is void. */
EMBERQ_INLINE int emberq_pop_entry(const emberq_gpu *queue, emberq_u64 ticket,
                                   emberq_gpu_message *message)
{
    const struct emberq_entry *entry =
        (const struct emberq_entry *)queue->data + (ticket & (queue->size - 1));

    /* Acquire T pairs with the feeder's release of the ticket, after the entry and the payload. */
    if (emberq_tray_read(&entry->ticket, EMBERQ_ACQUIRE) != ticket) {
        /* The credit came with no order. Acquires G and C, of `committed`, make a second look
         * final. */
        emberq_credit_acquire(emberq_state_of(queue), ticket - queue->base + 1);

        emberq_u64 committed = emberq_tray_read((const emberq_u64 *)queue->level, EMBERQ_ACQUIRE);

        if ((emberq_i64)(committed - ticket) <= 0)
            return -EBADMSG;
        if (emberq_tray_read(&entry->ticket, EMBERQ_ACQUIRE) != ticket)
            return EMBERQ_ROUND_AGAIN;
    }

    emberq_u64 owner = emberq_tray_read(&entry->owner, EMBERQ_RELAXED);
    emberq_u64 offset = emberq_tray_read(&entry->offset, EMBERQ_RELAXED);
    emberq_u64 size = emberq_tray_read(&entry->size, EMBERQ_RELAXED);

    if (size > queue->max_message || offset % 16 != 0 || offset > queue->arena ||
        size > queue->arena - offset)
        return -EBADMSG;
    message->data = (const void *)(queue->data + EMBERQ_TRAY_ARENA(queue->size) + offset);
    message->size = (emberq_u32)size;
    message->deliveries = (emberq_u32)(owner >> 32) + 1;
    message->private_ticket = ticket;
    return 0;
}

/*
 * Ends a round in which the members have only looked at the entries from `first` on, because some
 * buffer may be too small. It takes the tickets before the first misfit, unless another wave has
 * got there, and gives back the credit for the rest. Returns the caller's result.
 */
EMBERQ_INLINE int emberq_pop_confirm(const struct emberq_group *group,
                                     struct emberq_port_state *state, emberq_u64 first, int result)
{
    emberq_u64 misfits = emberq_group_vote(group, result == -EMSGSIZE);
    emberq_u32 credit = emberq_raw_count(group->members);
    emberq_u32 count = credit;
    int won = 0;

    if (misfits)
        count = emberq_raw_count(emberq_lanes_below(group->members, emberq_lanes_lowest(misfits)));
    if (emberq_group_led_by_me(group)) {
        won = emberq_atomic_cas(&state->taken, first, first + count, EMBERQ_RELAXED,
                                EMBERQ_SCOPE_DEVICE) == first;
        emberq_credit_give(state, won ? credit - count : credit);
    }
    won = emberq_group_vote(group, won) != 0;
    return won && emberq_group_rank(group) <= count ? result : EMBERQ_ROUND_AGAIN;
}

/* One round. A member gets 0, a negative errno or EMBERQ_ROUND_*. Others keep their `*message`. */
EMBERQ_INLINE int emberq_pop_round(struct emberq_group group, const emberq_gpu *queue,
                                   emberq_u32 capacity, emberq_gpu_message *message,
                                   emberq_u64 *looks)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    int result = EMBERQ_ROUND_AGAIN;
    emberq_u64 credit = 0;
    emberq_u64 first = 0;

    if (emberq_group_led_by_me(&group))
        credit = emberq_pop_credit(queue, emberq_raw_count(group.members), looks, &result);
    credit = emberq_group_hear(&group, credit);
    if (credit == 0)
        return (int)emberq_group_hear(&group, (emberq_u64)result);
    emberq_group_narrow(&group, emberq_group_rank(&group) < credit);

    int member = emberq_group_includes_me(&group);
    int look_first =
        emberq_group_vote(&group, member && capacity < queue->max_message &&
                                      capacity < emberq_state_read(&state->largest)) != 0;

    if (emberq_group_led_by_me(&group))
        first = look_first
                    ? emberq_state_read(&state->taken)
                    : emberq_atomic_add(&state->taken, credit, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    first = emberq_group_hear(&group, first);

    emberq_u64 ticket = queue->base + first + emberq_group_rank(&group);

    if (member)
        result = emberq_pop_entry(queue, ticket, message);
    if (result == 0 && message->size > capacity)
        result = -EMSGSIZE;
    if (look_first)
        result = emberq_pop_confirm(&group, state, first, result);
    else if (result == -EMSGSIZE) /* it came after the look at `largest`, and is ours by now */
        emberq_pop_mark(queue, ticket, EMBERQ_MARK_NACK, EMBERQ_RELEASE);
    if (result == 0)
        emberq_pop_mark(queue, ticket, EMBERQ_MARK_TAKEN, EMBERQ_RELAXED);
    return result;
}

/*
 * As soon as one lane has a result of any kind, all return. In lockstep that lane could not go on
 * without the others, so it would sit on its message, or overstay its timeout, while they wait.
 */
EMBERQ_INLINE int emberq_take_among(emberq_u64 lanes, const emberq_gpu *queue, emberq_u32 capacity,
                                    emberq_gpu_message *message, emberq_i64 timeout_ns)
{
    struct emberq_wait wait = {timeout_ns, 0, 0};
    emberq_u64 looks = EMBERQ_NEVER_LOOKED;
    int result = emberq_port_check(queue, EMBERQ_POP);
    emberq_u64 pending = emberq_raw_ballot(lanes, result > 0);

    for (;;) {
        for (emberq_u64 waiting = pending; waiting;) {
            struct emberq_group group = emberq_group_next(lanes, &waiting, queue->state);
            int outcome = emberq_pop_round(group, queue, capacity, message, &looks);

            if (emberq_group_includes_me(&group))
                result = outcome;
        }

        result = emberq_round_expire(result, &wait);
        if (emberq_raw_ballot(lanes, result <= 0))
            break;
        emberq_wait_pause(&wait);
    }
    if (!emberq_raw_ballot(lanes, result == 0 || timeout_ns == 0) &&
        emberq_raw_ballot(lanes, result == -EAGAIN))
        emberq_raw_sleep(EMBERQ_SEALED_PAUSE_NS);
    return result > 0 ? -EAGAIN : result;
}

EMBERQ_INLINE int emberq_acquire_among(emberq_u64 lanes, emberq_gpu queue,
                                       emberq_gpu_message *message, emberq_i64 timeout_ns)
{
    emberq_gpu_message taken = {0, 0, 0, 0};
    int result = emberq_take_among(lanes, &queue, ~0U, &taken, timeout_ns);

    *message = taken;
    return result;
}

EMBERQ_INLINE int emberq_pop_among(emberq_u64 lanes, emberq_gpu queue, void *buffer,
                                   emberq_u32 capacity, emberq_u32 *size, emberq_i64 timeout_ns)
{
    emberq_gpu_message message = {0, 0, 0, 0};
    int result = emberq_take_among(lanes, &queue, capacity, &message, timeout_ns);
    struct emberq_copy copy = {(unsigned char *)buffer, (const unsigned char *)message.data,
                               result == 0 && message.size <= capacity ? message.size : 0};

    emberq_copy_among(lanes, copy, EMBERQ_POP);
    if (result == 0)
        emberq_pop_mark(&queue, message.private_ticket, EMBERQ_MARK_ACK, EMBERQ_RELEASE);
    if (size && (result == 0 || result == -EMSGSIZE))
        *size = message.size;
    return result;
}

#endif
