/*
 * One try at a FIFO, by the lanes of a wave that name the same one. Pushes and pops are mirrors:
 *
 *   1. The leader claims room, or items. That can fail, in whole or in part, and is then undone.
 *   2. It takes a ticket for each claim that it got. That cannot fail.
 *   3. Each lane with a ticket waits for its turn at its slot, copies, and passes the turn on.
 *   4. The leader lets the other side claim as many.
 *
 * Step 3 is the only wait with a ticket in hand. The call that it waits for has got its claim, so
 * it is running, and can wait only for an earlier turn of that slot. The earliest never waits.
 */
#ifndef EMBERQ_DETAIL_FIFO_ROUND_H
#define EMBERQ_DETAIL_FIFO_ROUND_H

#include <emberq/atomic.h>
#include <emberq/detail/fifo_layout.h>
#include <emberq/detail/group.h>
#include <emberq/detail/item.h>
#include <emberq/detail/wait.h>

enum emberq_fifo_call {
    EMBERQ_FIFO_PUSH,
    EMBERQ_FIFO_POP,
    EMBERQ_FIFO_TAKE /* a work list's pop */
};

struct emberq_fifo_request {
    emberq_fifo fifo;
    enum emberq_fifo_call call;
    unsigned char *item;
    emberq_u64 extent;
};

#define EMBERQ_FIFO_LOOK(word) emberq_atomic_load(word, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE)
#define EMBERQ_FIFO_ADD(word, amount)                                                              \
    emberq_atomic_add(word, amount, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE)

/*
 * For the leader: claims up to `wanted`, and returns how many. `*seen` is the word as it was left.
 *
 * A claim that is too large hides what comes in until it is undone. So nobody claims what it has
 * not seen, or pollers could hide everything for ever. And whoever undoes one looks again, since
 * others may have given up because of it.
 */
EMBERQ_INLINE emberq_u32 emberq_fifo_claim(emberq_u64 *claims, emberq_u32 limit, emberq_u32 wanted,
                                           emberq_u64 *seen)
{
    int free = (int)(limit - (emberq_u32)*seen);
    emberq_u32 got = 0;

    if (!EMBERQ_GUARD(claim_follows_look))
        free = 1;
    EMBERQ_NO_UNROLL
    while (free > 0 && got < wanted) {
        emberq_u32 asked = wanted - got;

        *seen = EMBERQ_FIFO_ADD(claims, asked);
        if (EMBERQ_GUARD(claim_is_checked))
            free = (int)(limit - (emberq_u32)*seen);
        if (free >= (int)asked)
            return wanted;

        emberq_u32 excess = free > 0 ? asked - (emberq_u32)free : asked;

        got += asked - excess;
        *seen = EMBERQ_FIFO_ADD(claims, 0UL - excess) - excess;
        free = EMBERQ_GUARD(undo_looks_again) ? (int)(limit - (emberq_u32)*seen) : 0;
    }
    return got;
}

/* What the leader tells the others. */
struct emberq_fifo_grant {
    emberq_u32 count;  /* the first so many members have a ticket */
    emberq_u32 reason; /* why the rest have none, as a positive errno */
};

/* In a work list, the lanes that could make room may be parked behind the one that wants it. */
EMBERQ_INLINE struct emberq_fifo_grant emberq_fifo_claim_room(const emberq_fifo *fifo,
                                                              emberq_u32 wanted)
{
    emberq_u64 *claims = &emberq_fifo_state_of(fifo)->push.claims;
    emberq_u64 seen = EMBERQ_FIFO_LOOK(claims);
    struct emberq_fifo_grant grant = {
        emberq_fifo_claim(claims, fifo->private_capacity, wanted, &seen), EAGAIN};

    if (grant.count < wanted && seen >= EMBERQ_FIFO_BODY && EMBERQ_GUARD(overflow_never_waits)) {
        if (EMBERQ_GUARD(overflow_ends_loops))
            emberq_atomic_or(claims, EMBERQ_FIFO_OVERFLOWED, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
        grant.reason = ENOSPC;
    }
    return grant;
}

EMBERQ_INLINE struct emberq_fifo_grant emberq_fifo_claim_items(const emberq_fifo *fifo,
                                                               emberq_u32 wanted, int is_work_list)
{
    struct emberq_fifo_state *state = emberq_fifo_state_of(fifo);
    emberq_u64 seen = EMBERQ_FIFO_LOOK(&state->pop.claims);
    emberq_u64 work = is_work_list ? EMBERQ_FIFO_LOOK(&state->push.claims) : 1;
    struct emberq_fifo_grant grant = {0, EAGAIN};

    if (work == 0 || work >= EMBERQ_FIFO_OVERFLOWED) {
        /* An acquire empties a GPU's caches, so there is one at the end and none while polling. */
        emberq_atomic_load(&state->push.claims, EMBERQ_ACQUIRE, EMBERQ_SCOPE_DEVICE); /* [work] */
        grant.reason = work ? ENOSPC : EPIPE;
    } else {
        grant.count = emberq_fifo_claim(&state->pop.claims, 0, wanted, &seen);
    }
    return grant;
}

/* Copies the item if the ticket's turn at its slot has come, and returns whether it had. */
EMBERQ_INLINE int emberq_fifo_try_slot(const struct emberq_fifo_request *request, emberq_u64 ticket)
{
    const emberq_fifo *fifo = &request->fifo;
    int pushes = request->call == EMBERQ_FIFO_PUSH;
    emberq_u32 index = emberq_fifo_index(fifo, ticket);
    emberq_u32 *turn = emberq_fifo_turn(fifo, index);
    emberq_u32 mine = (emberq_u32)(ticket >> fifo->private_shift) * 2 + !pushes;
    emberq_u32 now = emberq_atomic_load(turn, EMBERQ_ACQUIRE, EMBERQ_SCOPE_DEVICE); /* [slot] */
    unsigned char *slot = emberq_fifo_slot(fifo, index);

    if (!EMBERQ_GUARD(turn_has_lap) && (now ^ mine) % 2 == 0)
        mine = now;
    if (now != mine && EMBERQ_GUARD(turn_is_awaited))
        return 0;
    if (!EMBERQ_GUARD(turn_follows_copy))
        emberq_atomic_store(turn, mine + 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    if (pushes)
        emberq_item_write(slot, request->item, fifo->private_item_size, request->extent);
    else
        emberq_item_read(request->item, slot, fifo->private_item_size, request->extent);
    emberq_atomic_store(turn, mine + 1, EMBERQ_RELEASE, EMBERQ_SCOPE_DEVICE); /* [slot] */
    return 1;
}

/*
 * Each lane goes as soon as its own turn has come, inside a loop that turns on a vote. If it waited
 * for the others, two waves that each use two FIFOs could wait for each other.
 */
EMBERQ_INLINE void emberq_fifo_use_slots(const struct emberq_group *group,
                                         const struct emberq_fifo_request *request,
                                         emberq_u64 ticket, int has_ticket)
{
    struct emberq_wait wait = emberq_wait_begin(EMBERQ_FOREVER);

    EMBERQ_NO_UNROLL
    for (;;) {
        has_ticket = has_ticket && !emberq_fifo_try_slot(request, ticket);
        if (!emberq_group_vote(group, has_ticket))
            return;
        emberq_wait_pause(&wait, EMBERQ_LONGEST_PAUSE_NS);
    }
}

/* For the leader. A work list's items turn from room in use into running bodies, in one step. */
EMBERQ_INLINE void emberq_fifo_hand_over(const struct emberq_fifo_request *request,
                                         emberq_u32 count)
{
    struct emberq_fifo_state *state = emberq_fifo_state_of(&request->fifo);
    int takes = request->call == EMBERQ_FIFO_TAKE;

    if (takes && !EMBERQ_GUARD(item_becomes_body_at_once)) {
        EMBERQ_FIFO_ADD(&state->push.claims, 0UL - count);
        EMBERQ_FIFO_ADD(&state->push.claims, count * EMBERQ_FIFO_BODY);
        return;
    }
    EMBERQ_FIFO_ADD(request->call == EMBERQ_FIFO_PUSH ? &state->pop.claims : &state->push.claims,
                    (takes ? count * EMBERQ_FIFO_BODY : 0) - count);
}

/* Returns 0, -EAGAIN if the caller may try again, or why it may not. */
EMBERQ_INLINE int emberq_fifo_round(struct emberq_group group,
                                    const struct emberq_fifo_request *request)
{
    struct emberq_fifo_state *state = emberq_fifo_state_of(&request->fifo);
    int pushes = request->call == EMBERQ_FIFO_PUSH;
    emberq_u32 rank = emberq_group_rank(&group);
    struct emberq_fifo_grant grant = {0, 0};
    emberq_u64 first = 0;

    emberq_raw_sync(group.members); /* [ticket] */
    if (emberq_group_led_by_me(&group)) {
        grant = pushes ? emberq_fifo_claim_room(&request->fifo, rank + 1)
                       : emberq_fifo_claim_items(&request->fifo, rank + 1,
                                                 request->call == EMBERQ_FIFO_TAKE);
        if (grant.count)
            first =
                EMBERQ_FIFO_ADD(pushes ? &state->push.tickets : &state->pop.tickets, grant.count);
    }

    emberq_u32 news = emberq_raw_shuffle32(group.members, grant.count << 8 | grant.reason,
                                           emberq_raw_highest(group.members));
    emberq_u32 count = news >> 8;

    if (!EMBERQ_GUARD(offer_comes_last) && count && emberq_group_led_by_me(&group))
        emberq_fifo_hand_over(request, count);
    if (count)
        emberq_fifo_use_slots(&group, request, emberq_group_hear(&group, first) + rank,
                              rank < count);
    if (EMBERQ_GUARD(offer_comes_last) && count && emberq_group_led_by_me(&group))
        emberq_fifo_hand_over(request, count);
    emberq_raw_sync(group.members); /* [ticket], [work] */
    return rank < count ? 0 : -(int)(news & 255);
}

#endif
