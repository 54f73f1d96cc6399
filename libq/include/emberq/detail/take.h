/*
 * How a wave comes by messages. The port's feeder thread copies them into a tray and issues a
 * ticket for each. A round of a group goes one of two ways:
 *
 *   draw   There is credit, and every message will fit. The leader takes tickets, and each lane
 *          reads its cell.
 *   peek   Otherwise. The lanes read the tray's level together with the cells that come next, so
 *          the poll brings the messages. The leader then takes the tickets of those that are there
 *          and fit, unless another wave has been quicker.
 *
 * Either way that is one trip across the bus. Marks tell the feeder what has become of a message.
 */
#ifndef EMBERQ_DETAIL_TAKE_H
#define EMBERQ_DETAIL_TAKE_H

#include <emberq/detail/cell.h>
#include <emberq/detail/credit.h>
#include <emberq/detail/group.h>

/* Which sizes a caller takes. It is a constant, so a call has only the code for its own. */
enum emberq_fit {
    EMBERQ_FIT_ANY,
    EMBERQ_FIT_UP_TO,
    EMBERQ_FIT_EXACTLY
};

struct emberq_incoming {
    enum emberq_fit fit;
    emberq_u32 capacity;

    emberq_u64 ticket;
    struct emberq_cell cell; /* `about` describes the message, wherever that came from */
    int is_in_cell;          /* or else it is in the arena, at the offset that a cell would have */
};

/* What a peek polls beside the cells. The low half of each word is enough. */
struct emberq_tray_news {
    emberq_u32 committed, largest, smallest;
    emberq_u32 status;
};

#define EMBERQ_ROUND_RECALLED 3 /* the feeder wants the message back, for another port */

/* A leader's plan is the first ticket << 8, and how many it has drawn or else one of these. */
#define EMBERQ_PLAN_PEEK 0
#define EMBERQ_PLAN_PASS 255

EMBERQ_INLINE struct emberq_incoming emberq_incoming_of(enum emberq_fit fit, emberq_u32 capacity)
{
    struct emberq_incoming incoming = {fit, capacity, 0, {0, 0, {{0, 0}}}, 0};

    return incoming;
}

EMBERQ_INLINE emberq_u32 emberq_incoming_size(const struct emberq_incoming *incoming)
{
    return (emberq_u32)incoming->cell.about;
}

EMBERQ_INLINE int emberq_incoming_fits(const struct emberq_incoming *incoming, emberq_u64 size)
{
    return incoming->fit == EMBERQ_FIT_EXACTLY ? size == incoming->capacity
                                               : size <= incoming->capacity;
}

EMBERQ_INLINE emberq_u32 emberq_slot_of(const emberq_gpu *queue, emberq_u64 ticket)
{
    return (emberq_u32)(ticket & (queue->size - 1));
}

EMBERQ_INLINE const struct emberq_cell *emberq_cell_of(const emberq_gpu *queue, emberq_u64 ticket)
{
    emberq_u64 cells = queue->salt & ~EMBERQ_EXTRA_FLAGS;

    return cells ? (const struct emberq_cell *)cells + emberq_slot_of(queue, ticket)
                 : &emberq_state_of(queue)->blank;
}

/* With a release, this is release M: the feeder reuses the payload once it acquires the mark. */
EMBERQ_INLINE void emberq_pop_mark(const emberq_gpu *queue, emberq_u64 ticket, emberq_u64 mark,
                                   int order)
{
    emberq_u64 *marks = (emberq_u64 *)(queue->data + EMBERQ_TRAY_MARKS(queue->size));

    emberq_atomic_store(&marks[emberq_slot_of(queue, ticket)], ticket << 2 | mark, order,
                        EMBERQ_SCOPE_SYSTEM);
}

/* For the leader. `doubt` says that a message might not fit some member. */
EMBERQ_INLINE emberq_u64 emberq_take_plan(struct emberq_port_state *state,
                                          const struct emberq_incoming *incoming, emberq_u32 wanted,
                                          int doubt, int *looks)
{
    emberq_u64 first = emberq_state_read(&state->taken);
    emberq_u32 count = (emberq_u32)emberq_credit_available(state);

    if (incoming->fit == EMBERQ_FIT_EXACTLY) {
        emberq_u32 largest = (emberq_u32)emberq_state_read(&state->largest);
        emberq_u64 even = emberq_state_read(&state->even);

        doubt = largest != incoming->capacity || even < first + (count < wanted ? count : wanted);
    }

    int is_due = emberq_look_is_due(state, looks);

    if (count == 0 && !is_due)
        return EMBERQ_PLAN_PASS;
    if (doubt || (count < wanted && is_due))
        return first << 8 | EMBERQ_PLAN_PEEK;
    if (count > wanted)
        count = wanted;
    if (emberq_credit_take(state, count, 0))
        return emberq_state_add(&state->taken, count) << 8 | count;
    emberq_credit_give(state, count);
    return EMBERQ_PLAN_PASS;
}

/* The trip. Of the cell it reads what the caller has room for. */
EMBERQ_INLINE void emberq_take_poll(const emberq_gpu *queue, struct emberq_incoming *incoming,
                                    struct emberq_tray_news *news, int peeks)
{
    const struct emberq_cell *cell = emberq_cell_of(queue, incoming->ticket);
    const emberq_u64 *level = (const emberq_u64 *)queue->level;
    struct emberq_chunk head;

    if (peeks) {
        emberq_raw_poll32(&news->committed, &level[0]);
        emberq_raw_poll32(&news->largest, &level[1]);
        if (incoming->fit == EMBERQ_FIT_EXACTLY)
            emberq_raw_poll32(&news->smallest, &level[2]);
        emberq_raw_poll32(&news->status, (const void *)queue->status);
    }
    emberq_raw_poll_chunk(&head, cell);
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        if (incoming->fit != EMBERQ_FIT_EXACTLY || i < emberq_cell_chunks(incoming->capacity))
            emberq_raw_poll_chunk(&incoming->cell.chunks[i], &cell->chunks[i]);
    emberq_raw_arrive();
    incoming->cell.check = head.low;
    incoming->cell.about = head.high;
}

/* The long way, for a cell that is void, late, damaged or missing. */
EMBERQ_INLINE int emberq_take_entry(const emberq_gpu *queue, struct emberq_incoming *incoming)
{
    const struct emberq_entry *entry =
        (const struct emberq_entry *)queue->data + emberq_slot_of(queue, incoming->ticket);
    struct emberq_chunk owner_and_ticket, offset_and_size;

    /* Acquire C pairs with the release of `committed`, so an entry with another ticket is void. */
    emberq_u64 committed =
        emberq_atomic_load((const emberq_u64 *)queue->level, EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM);

    emberq_raw_poll_chunk(&owner_and_ticket, &entry->owner);
    emberq_raw_poll_chunk(&offset_and_size, &entry->offset);
    emberq_raw_arrive();
    if ((emberq_i64)(committed - incoming->ticket) <= 0)
        return -EBADMSG;
    if (owner_and_ticket.high != incoming->ticket)
        return EMBERQ_ROUND_AGAIN;

    emberq_u64 offset = offset_and_size.low;
    emberq_u64 size = offset_and_size.high;

    if (size > queue->max_message || offset % 16 != 0 || offset > queue->arena ||
        size > queue->arena - offset)
        return -EBADMSG;
    incoming->cell.about = owner_and_ticket.low >> 32 << 32 | size;
    incoming->cell.chunks[0].low = offset;
    return 0;
}

/* What an issued ticket stands for. `was_drawn` says that this lane has not seen it issued. */
EMBERQ_INLINE int emberq_take_inspect(const emberq_gpu *queue, struct emberq_incoming *incoming,
                                      int was_drawn)
{
    emberq_u32 size = emberq_incoming_size(incoming);
    emberq_u64 flaw = 1;
    int result = 0;

    /* A caller that wants one size has read too little of any other cell to check it. */
    if (incoming->fit != EMBERQ_FIT_EXACTLY || size == incoming->capacity)
        flaw = incoming->cell.check ^ emberq_cell_check(&incoming->cell, incoming->ticket);
    if (flaw == ~0UL)
        return EMBERQ_ROUND_RECALLED;
    incoming->is_in_cell = !flaw && size <= EMBERQ_CELL_BYTES;
    if (flaw) {
        if (was_drawn)
            emberq_credit_acquire(emberq_state_of(queue), incoming->ticket - queue->base + 1);
        result = emberq_take_entry(queue, incoming);
    }
    return result || emberq_incoming_fits(incoming, emberq_incoming_size(incoming)) ? result
                                                                                    : -EMSGSIZE;
}

/* For the leader of a peek: tells the other waves the news, and returns the credit that it gains.
 */
EMBERQ_INLINE emberq_u32 emberq_take_refill(struct emberq_port_state *state,
                                            const struct emberq_tray_news *news, emberq_u64 issued)
{
    emberq_raw_update(EMBERQ_OP_MAX, &state->largest, news->largest, 0, EMBERQ_RELAXED);
    if (news->smallest == news->largest)
        emberq_state_write(&state->even, issued);
    return (emberq_u32)emberq_credit_refill(state, issued);
}

/* For the leader of a peek: takes `count` tickets, if they still start at `first`. */
EMBERQ_INLINE int emberq_take_confirm(struct emberq_port_state *state, emberq_u64 first,
                                      emberq_u32 count, emberq_u32 gained)
{
    if (emberq_credit_take(state, count, gained) &&
        emberq_raw_update(EMBERQ_OP_CAS, &state->taken, first + count, first, EMBERQ_RELAXED) ==
            first)
        return 1;
    emberq_credit_give(state, count);
    return 0;
}

/* A lane has read all of a cell before it knows it whole, so that copy's ack needs no release. */
EMBERQ_INLINE emberq_u32 emberq_take_mark(const struct emberq_incoming *incoming, int result)
{
    if (result)
        return result < 0 ? EMBERQ_MARK_NACK : EMBERQ_MARK_RETURNED;
    return incoming->fit != EMBERQ_FIT_ANY && incoming->is_in_cell ? EMBERQ_MARK_ACK
                                                                   : EMBERQ_MARK_TAKEN;
}

/* One round. A member gets 0, a negative errno or EMBERQ_ROUND_*. */
EMBERQ_INLINE int emberq_take_round(struct emberq_group group, const emberq_gpu *queue,
                                    struct emberq_incoming *incoming, int *looks)
{
    struct emberq_port_state *state = emberq_state_of(queue);
    int leads = emberq_group_led_by_me(&group);
    int rank = (int)emberq_group_rank(&group);
    int doubt =
        incoming->fit == EMBERQ_FIT_UP_TO &&
        emberq_group_vote(&group, incoming->capacity < queue->max_message &&
                                      incoming->capacity < emberq_state_read(&state->largest));
    emberq_u64 plan = leads ? emberq_take_plan(state, incoming, rank + 1, doubt, looks) : 0;

    plan = emberq_group_hear(&group, plan);

    emberq_u64 first = plan >> 8;
    int drawn = plan & 255;
    struct emberq_tray_news news = {0, 0, ~0U, 0};

    if (drawn == EMBERQ_PLAN_PASS)
        return emberq_credit_room(state) ? EMBERQ_ROUND_AGAIN : EMBERQ_ROUND_BLOCKED;
    if (drawn && rank >= drawn)
        return EMBERQ_ROUND_AGAIN;
    incoming->ticket = queue->base + first + rank;
    emberq_take_poll(queue, incoming, &news, !drawn);

    int waiting = drawn ? drawn : (int)(news.committed - (emberq_u32)(queue->base + first));
    int result = waiting > 0   ? EMBERQ_ROUND_AGAIN
                 : news.status ? emberq_port_status(news.status)
                               : EMBERQ_ROUND_BLOCKED;
    emberq_u32 gained = 0;

    if (leads && !drawn) {
        if (!news.status)
            emberq_look_count(state, looks);
        if (waiting > 0)
            gained = emberq_take_refill(state, &news, first + waiting);
    }
    if (rank < waiting)
        result = emberq_take_inspect(queue, incoming, drawn);
    if (!drawn) {
        emberq_lanes stops = emberq_group_vote(&group, rank >= waiting || result == -EMSGSIZE);
        int count = (int)emberq_raw_count(group.members & (stops - 1) & ~stops);
        int won = leads && waiting > 0 &&
                  emberq_take_confirm(state, incoming->ticket - queue->base - rank, count, gained);

        if ((!emberq_group_vote(&group, won) || rank > count) && rank < waiting)
            result = EMBERQ_ROUND_AGAIN;
    }

    /* A misfit among drawn tickets came after the look at the sizes, and is ours by now. */
    if (result == 0 || result == EMBERQ_ROUND_RECALLED || (drawn && result == -EMSGSIZE))
        emberq_pop_mark(queue, incoming->ticket, emberq_take_mark(incoming, result),
                        EMBERQ_RELAXED);
    return result == EMBERQ_ROUND_RECALLED ? EMBERQ_ROUND_AGAIN : result;
}

/*
 * As soon as one lane has a result of any kind, all return. In lockstep that lane could not go on
 * without the others, so it would sit on its message, or overstay its timeout, while they wait.
 */
EMBERQ_INLINE int emberq_take_among(emberq_lanes lanes, const emberq_gpu *queue,
                                    struct emberq_incoming *incoming, emberq_i64 timeout_ns)
{
    struct emberq_wait wait = emberq_wait_begin(timeout_ns);
    emberq_u32 longest = emberq_port_longest_pause(queue->salt);
    int result = emberq_port_check(queue, EMBERQ_POP);
    emberq_lanes peers = emberq_raw_match(lanes, result > 0 ? queue->state : 0);
    int looks = EMBERQ_NEVER_LOOKED;

    EMBERQ_NO_UNROLL
    for (;;) {
        *incoming = emberq_incoming_of(incoming->fit, incoming->capacity); /* it frees registers */
        if (result > 0)
            result = emberq_take_round(emberq_group_of(peers), queue, incoming, &looks);

        /* The queue is sealed, and another lane holds its last messages. The caller will be back.
         */
        if (result == -EAGAIN && timeout_ns)
            emberq_raw_sleep(longest / 8);
        result = emberq_round_expire(result, &wait);
        if (emberq_raw_ballot(lanes, result <= 0))
            break;
        emberq_wait_pause(&wait, longest);
    }
    return result > 0 ? -EAGAIN : result;
}

#endif
