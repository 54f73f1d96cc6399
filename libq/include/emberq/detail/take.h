/*
 * How a wave comes by messages. The port's feeder thread copies them into a tray and issues a
 * ticket for each. A round of a group goes one of two ways:
 *
 *   draw   There is credit, and every message will fit. The leader takes tickets, and each lane
 *          reads its cell.
 *   peek   Otherwise, if no other wave is looking at the host. The lanes read the tray's level
 *          together with the cells that come next, so the poll brings the messages. The leader then
 *          takes the tickets of those that are there and fit, unless another wave has been quicker.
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
    emberq_u32 size;
    emberq_u32 earlier; /* deliveries */
    emberq_u32 place;   /* in the arena, in chunks */
    int is_in_cell;     /* or else only in the arena */
    struct emberq_cell cell;
};

/* What a peek polls beside the cells. */
struct emberq_tray_news {
    struct emberq_chunk level; /* `committed` and `largest` */
    emberq_u32 smallest;
    emberq_u32 status;
};

#define EMBERQ_ROUND_RECALLED 3 /* the feeder wants the message back, for another port */

/* A leader's plan is its first ticket << 8, and how many it has drawn or else one of these. */
#define EMBERQ_PLAN_PEEK 0
#define EMBERQ_PLAN_AGAIN (128 + EMBERQ_LOOK_AWAITED)
#define EMBERQ_PLAN_JUDGE (128 + EMBERQ_LOOK_RECENT)

/* Credit comes with no order, so its lane may see `committed` rise late. Not this late. */
#define EMBERQ_LEVEL_TRIES 1000

EMBERQ_INLINE struct emberq_incoming emberq_incoming_of(enum emberq_fit fit, emberq_u32 capacity)
{
    struct emberq_incoming incoming = {fit, capacity, 0, 0, 0, 0, 0, {{0, 0}, {{0, 0}}}};

    return incoming;
}

EMBERQ_INLINE emberq_u32 emberq_slot_of(const emberq_gpu *queue, emberq_u64 ticket)
{
    return (emberq_u32)(ticket & (queue->size - 1));
}

/* A ticket's chunk in one plane of the cells. */
EMBERQ_INLINE const struct emberq_chunk *emberq_cell_part(const emberq_gpu *queue, emberq_u32 plane,
                                                          emberq_u64 ticket)
{
    emberq_u64 cells = queue->salt & ~EMBERQ_EXTRA_FLAGS;
    const struct emberq_chunk *first =
        cells ? (const struct emberq_chunk *)cells : &emberq_state_of(queue)->blank;
    emberq_u32 slots = cells ? (emberq_u32)queue->size : 0;

    return first + (plane * slots + ((emberq_u32)ticket & (slots - (slots != 0))));
}

/* The feeder reuses the payload once it has seen a mark that settles it. */
EMBERQ_INLINE void emberq_pop_mark(const emberq_gpu *queue, emberq_u64 ticket, emberq_u64 mark,
                                   int order)
{
    emberq_u64 *marks = (emberq_u64 *)(queue->data + EMBERQ_TRAY_MARKS(queue->size));

    emberq_atomic_store(&marks[emberq_slot_of(queue, ticket)], ticket << 2 | mark, order,
                        EMBERQ_SCOPE_SYSTEM);
}

/* For the leader. `doubt` says that a message might not fit some member. */
EMBERQ_INLINE emberq_u64 emberq_take_plan(const emberq_gpu *queue,
                                          const struct emberq_incoming *incoming, emberq_u32 wanted,
                                          int doubt, emberq_u32 *awaited)
{
    struct emberq_port_state *state = emberq_state_held(queue);
    emberq_u64 first = emberq_state_read(&state->taken);
    emberq_u32 looks = (emberq_u32)emberq_state_read(&state->looks);
    emberq_u32 credit = emberq_credit_available(state);
    emberq_u32 count = credit < wanted ? credit : wanted;

    if (incoming->fit == EMBERQ_FIT_EXACTLY) {
        emberq_u32 largest = (emberq_u32)emberq_state_read(&state->largest);
        emberq_u64 even = emberq_state_read(&state->even);

        doubt = largest != incoming->capacity || even < first + count;
    }

    /* These bits are 0. Reading them leaves no load unused on the way to the poll. */
    doubt |= (int)(looks & 1) | (int)(first >> 63);
    if (doubt || count < wanted) {
        enum emberq_look look = emberq_look_begin(state, looks, awaited);

        if (look == EMBERQ_LOOK_MINE)
            return first << 8 | EMBERQ_PLAN_PEEK;
        if (doubt || count == 0)
            return EMBERQ_PLAN_AGAIN + look;
    }
    if (emberq_credit_take(state, count))
        return emberq_state_add(&state->taken, count) << 8 | count;
    emberq_credit_give(state, count);
    return EMBERQ_PLAN_AGAIN;
}

/*
 * The trip. Of its cell, a caller that wants one size reads only that much.
 *
 * All that is loaded here, or shortly before, must be used. NVIDIA's assembler may give an unused
 * word's register to a later load, which then waits for the whole flight so far.
 */
EMBERQ_INLINE void emberq_take_poll(const emberq_gpu *queue, struct emberq_incoming *incoming,
                                    struct emberq_tray_news *news, int peeks)
{
    int is_exact = incoming->fit == EMBERQ_FIT_EXACTLY;

    if (peeks) {
        emberq_raw_poll_chunk(&news->level, (const void *)queue->level);
        emberq_raw_poll32(&news->status, (const void *)queue->status);
        if (is_exact)
            emberq_raw_poll32(&news->smallest, emberq_cell_part(queue, EMBERQ_PLANE_SMALLEST, 0));
    }
    emberq_raw_poll_chunk(&incoming->cell.head,
                          emberq_cell_part(queue, EMBERQ_PLANE_HEADS, incoming->ticket));
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        if (!is_exact || i < emberq_cell_chunks(incoming->capacity))
            emberq_raw_poll_chunk(
                &incoming->cell.chunks[i],
                emberq_cell_part(queue, EMBERQ_PLANE_CHUNKS + i, incoming->ticket));
    emberq_raw_arrive();
    EMBERQ_PIN_CHUNK(news->level);
    EMBERQ_PIN(news->status);
    if (is_exact)
        EMBERQ_PIN(news->smallest);
    EMBERQ_PIN_CHUNK(incoming->cell.head);
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        if (!is_exact || i < emberq_cell_chunks(incoming->capacity))
            EMBERQ_PIN_CHUNK(incoming->cell.chunks[i]);
}

EMBERQ_INLINE emberq_u64 emberq_take_committed(const emberq_gpu *queue)
{
    const emberq_u64 *level = (const emberq_u64 *)queue->level;

    return emberq_atomic_load(level, EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM); /* [committed] */
}

/* The long way, for a cell that is void, late, damaged or missing. */
EMBERQ_INLINE int emberq_take_entry(const emberq_gpu *queue, struct emberq_incoming *incoming)
{
    const struct emberq_entry *entry =
        (const struct emberq_entry *)queue->data + emberq_slot_of(queue, incoming->ticket);
    struct emberq_chunk owner_and_ticket, offset_and_size;

    /* After this, an entry with another ticket is void. */
    EMBERQ_NO_UNROLL
    for (int tries = 0; (int)(emberq_take_committed(queue) - incoming->ticket) <= 0;)
        if (++tries == EMBERQ_LEVEL_TRIES)
            return -EBADMSG;
    emberq_raw_poll_chunk(&owner_and_ticket, &entry->owner);
    emberq_raw_poll_chunk(&offset_and_size, &entry->offset);
    emberq_raw_arrive();
    EMBERQ_PIN_CHUNK(owner_and_ticket);
    EMBERQ_PIN_CHUNK(offset_and_size);
    if (owner_and_ticket.high != incoming->ticket && EMBERQ_GUARD(void_tickets_are_skipped))
        return EMBERQ_ROUND_AGAIN;

    emberq_u64 offset = offset_and_size.low;
    emberq_u64 size = offset_and_size.high;

    incoming->size = (emberq_u32)size;
    incoming->earlier = (emberq_u32)(owner_and_ticket.low >> 32);
    incoming->place = (emberq_u32)(offset / 16);
    return size > queue->max_message || offset != incoming->place * 16UL ||
                   offset + size > queue->arena
               ? -EBADMSG
               : 0;
}

/* What an issued ticket stands for. */
EMBERQ_INLINE int emberq_take_inspect(const emberq_gpu *queue, struct emberq_incoming *incoming)
{
    const struct emberq_cell *cell = &incoming->cell;
    int is_exact = incoming->fit == EMBERQ_FIT_EXACTLY;
    emberq_u64 flaw = 1;
    int result = 0;

    incoming->size = emberq_cell_size(cell);
    incoming->earlier = (emberq_u32)cell->head.high >> 24;
    incoming->place = (emberq_u32)(cell->head.high >> 32);
    if (!is_exact || incoming->size == incoming->capacity)
        flaw = cell->head.low ^ emberq_cell_check(cell, incoming->ticket);
    if (flaw == ~0UL)
        return EMBERQ_ROUND_RECALLED;
    incoming->is_in_cell = !flaw && incoming->size <= EMBERQ_CELL_BYTES;
    if (flaw)
        result = EMBERQ_GUARD(bad_cell_leads_to_entry) ? emberq_take_entry(queue, incoming)
                                                       : EMBERQ_ROUND_AGAIN;
    if (result == 0 &&
        (is_exact ? incoming->size != incoming->capacity : incoming->size > incoming->capacity))
        return -EMSGSIZE;
    return result;
}

/*
 * For the leader of a peek: tells the other waves the news, and returns the credit it gains. After
 * a damaged level that is too much, and drawing it gives errors, where too little would be a hang.
 */
EMBERQ_INLINE emberq_u32 emberq_take_refill(const emberq_gpu *queue,
                                            const struct emberq_tray_news *news)
{
    struct emberq_port_state *state = emberq_state_held(queue);
    emberq_u64 issued = news->level.low - queue->base;

    emberq_raw_update(EMBERQ_OP_MAX, &state->largest, news->level.high, 0, EMBERQ_RELAXED);
    if (news->smallest == (emberq_u32)news->level.high)
        emberq_state_write(&state->even, issued);

    emberq_u64 gained = emberq_credit_refill(state, issued, EMBERQ_RELAXED);

    return gained >> 32 ? ~0U : (emberq_u32)gained;
}

/*
 * For the leader of a peek: takes `count` tickets, if they still start at `first`. It pays with the
 * credit that it has `gained`, and takes what that lacks. In the end it gives the others all that
 * it has not used, which after a take that failed is what it has overdrawn.
 */
EMBERQ_INLINE int emberq_take_confirm(const emberq_gpu *queue, emberq_u64 first, emberq_u32 count,
                                      emberq_u32 gained)
{
    struct emberq_port_state *state = emberq_state_held(queue);
    int is_paid = gained >= count || !EMBERQ_GUARD(peek_takes_credit) ||
                  emberq_credit_take(state, count - gained);
    int won = is_paid && (emberq_state_swap(&state->taken, first, first + count) ||
                          !EMBERQ_GUARD(peek_is_confirmed));
    emberq_u32 held = gained > count ? gained : count;
    emberq_u32 used = won && EMBERQ_GUARD(gain_pays_for_own_tickets) ? count : 0;

    if (!EMBERQ_GUARD(failed_take_pays_gain) && !is_paid)
        used = gained;
    if (!EMBERQ_GUARD(lost_peek_returns_credit) && is_paid && !won)
        used = count;
    if (EMBERQ_GUARD(misfit_pays_gain) || count)
        emberq_credit_give(state, held - used);
    return won;
}

/* One round. A member gets 0, a negative errno or EMBERQ_ROUND_*. */
EMBERQ_INLINE int emberq_take_round(struct emberq_group group, const emberq_gpu *queue,
                                    struct emberq_incoming *incoming, emberq_u32 *awaited)
{
    const struct emberq_port_state *state = emberq_state_of(queue);
    int leads = emberq_group_led_by_me(&group);
    int rank = (int)emberq_group_rank(&group);
    int doubt =
        incoming->fit == EMBERQ_FIT_UP_TO &&
        emberq_group_vote(&group, incoming->capacity < queue->max_message &&
                                      incoming->capacity < emberq_state_read(&state->largest));
    emberq_u64 plan =
        leads ? emberq_take_plan(queue, incoming, (emberq_u32)rank + 1, doubt, awaited) : 0;

    plan = emberq_group_hear(&group, plan);

    int drawn = (int)(plan & 255);
    struct emberq_tray_news news = {{0, 0}, ~0U, 0};
    emberq_u64 index = (plan >> 8) + (emberq_u32)rank; /* from the port's first ticket */

    if (drawn == EMBERQ_PLAN_JUDGE)
        return (int)emberq_group_alike(&group, (emberq_u32)emberq_look_verdict(state, 1));
    if (drawn == EMBERQ_PLAN_AGAIN || (drawn && rank >= drawn))
        return EMBERQ_ROUND_AGAIN;
    incoming->ticket = queue->base + index;
    emberq_take_poll(queue, incoming, &news, !drawn);
    if (!drawn)
        news.status = emberq_group_alike(&group, news.status);

    int waiting = drawn ? drawn : (int)(news.level.low - incoming->ticket) + rank;
    int result = waiting > 0 ? EMBERQ_ROUND_AGAIN : emberq_status_verdict(news.status);
    emberq_u32 gained = 0;

    if (leads && !drawn) {
        if (waiting > 0)
            gained = emberq_take_refill(queue, &news);
        if (EMBERQ_GUARD(empty_look_ends) || waiting > 0)
            emberq_look_end(emberq_state_held(queue), news.status, *awaited);
    }
    if (rank < waiting)
        result = emberq_take_inspect(queue, incoming);
    if (!drawn) {
        emberq_lanes stops = emberq_group_vote(
            &group, rank >= waiting || (EMBERQ_GUARD(peek_stops_at_misfit) && result == -EMSGSIZE));
        int count = (int)emberq_raw_count(group.members & (stops - 1) & ~stops);
        int won = leads && waiting > 0 &&
                  emberq_take_confirm(queue, incoming->ticket - queue->base - (emberq_u32)rank,
                                      (emberq_u32)count, gained);

        if ((!emberq_group_vote(&group, won) || rank > count) && rank < waiting &&
            (EMBERQ_GUARD(only_owner_returns) || result != EMBERQ_ROUND_RECALLED))
            result = EMBERQ_ROUND_AGAIN;
    }

    /* A misfit among drawn tickets came after the look at the sizes, and is ours by now. */
    if ((result == EMBERQ_ROUND_RECALLED && EMBERQ_GUARD(recalled_ticket_is_marked)) ||
        (drawn && result == -EMSGSIZE && EMBERQ_GUARD(drawn_misfit_is_refused)))
        emberq_pop_mark(queue, incoming->ticket,
                        result < 0 ? EMBERQ_MARK_NACK : EMBERQ_MARK_RETURNED, EMBERQ_RELAXED);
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
    emberq_u32 awaited = 0;

    EMBERQ_NO_UNROLL
    for (;;) {
        *incoming = emberq_incoming_of(incoming->fit, incoming->capacity); /* it frees registers */
        if (result > 0)
            result = emberq_take_round(emberq_group_of(peers), queue, incoming, &awaited);

        /* The queue is sealed, and a lane holds its last messages. The caller will be back. */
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
