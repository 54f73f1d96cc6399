/*
 * How a port's waves share what the host has granted: bytes of a ring, or tickets of a tray. The
 * host only ever raises a level in the queue's file. All that needs a read-modify-write is here, in
 * the device's own memory, and counts from the port's start, so that zeroed memory is ready to use.
 *
 * A leader first takes credit, which can fail and be undone, and only then its place in `taken`,
 * which cannot. So a wave that gives up leaves no hole.
 */
#ifndef EMBERQ_DETAIL_CREDIT_H
#define EMBERQ_DETAIL_CREDIT_H

#include <emberq/atomic.h>
#include <emberq/detail/layout.h>
#include <emberq/detail/wait.h>

/* The busy words have a cache line each. Kernels of every release share this. */
struct emberq_port_state {
    emberq_i64 credit; /* granted less taken, less whatever is between the two steps */
    emberq_u64 unused0[15];
    emberq_u64 taken;
    emberq_u64 unused1[15];
    emberq_u64 granted; /* the highest level that any wave has seen */
    emberq_u64 largest; /* pop: the same for the tray's `largest` */
    emberq_u64 even;    /* pop: the messages below this level were all of one size */
    emberq_u64 unused2[13];
    emberq_u64 retired; /* kernels of release 0.1.0 count their looks here */
    emberq_u64 looks;   /* the turn to look at the host */
    emberq_u64 status;  /* the port's, at the last look */
    emberq_u64 unused3[13];
    struct emberq_chunk blank; /* never written: it stands for the cells of a port that has none */
    emberq_u64 unused4[14];
    emberq_u64 next_slot; /* call: counts the slots of the inbox that lanes have tried */
    emberq_u64 crowded;   /* call: whether the last wave that was late went without some */
};

EMBERQ_STATIC_ASSERT(sizeof(struct emberq_port_state) <= EMBERQ_GPU_STATE_SIZE);

/* What a round can leave a lane with, beside 0 and a negative errno. */
#define EMBERQ_ROUND_AGAIN 1   /* it lost a race, or the host has not been asked yet */
#define EMBERQ_ROUND_BLOCKED 2 /* the ring is full, or the tray is empty */

/*
 * Ends a lane's wait if its time is up and it is blocked. One that has not had a fair try goes on,
 * but not for ever: a kernel that was cut off can leave credit that never comes.
 */
EMBERQ_INLINE int emberq_round_expire(int result, struct emberq_wait *wait)
{
    if (result <= 0)
        return result;

    int verdict = emberq_wait_verdict(wait);

    return verdict && (result == EMBERQ_ROUND_BLOCKED || wait->pauses == EMBERQ_MANY_PAUSES)
               ? verdict
               : result;
}

EMBERQ_INLINE struct emberq_port_state *emberq_state_of(const emberq_gpu *queue)
{
    return (struct emberq_port_state *)queue->state;
}

/* The same, for code that uses it often enough to spend two registers on it. */
EMBERQ_INLINE struct emberq_port_state *emberq_state_held(const emberq_gpu *queue)
{
    return (struct emberq_port_state *)emberq_raw_per_lane(queue->state);
}

EMBERQ_INLINE int emberq_port_check(const emberq_gpu *queue, emberq_u32 direction)
{
    if (queue->layout != EMBERQ_LAYOUT_VERSION)
        return -EPROTO;
    return queue->direction == direction ? EMBERQ_ROUND_AGAIN : -EINVAL;
}

EMBERQ_INLINE emberq_u32 emberq_port_longest_pause(emberq_u64 extras)
{
    return extras & EMBERQ_EXTRA_BUSY_POLL ? EMBERQ_SHORTEST_PAUSE_NS : EMBERQ_LONGEST_PAUSE_NS;
}

EMBERQ_INLINE emberq_u64 emberq_state_read(const emberq_u64 *word)
{
    return emberq_atomic_load(word, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

EMBERQ_INLINE void emberq_state_write(emberq_u64 *word, emberq_u64 value)
{
    emberq_atomic_store(word, value, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

/* Returns the value from before. */
EMBERQ_INLINE emberq_u64 emberq_state_add(void *word, emberq_u64 amount)
{
    return emberq_raw_update(EMBERQ_OP_ADD, word, amount, 0, EMBERQ_RELAXED);
}

EMBERQ_INLINE int emberq_state_swap(emberq_u64 *word, emberq_u64 expected, emberq_u64 desired)
{
    return emberq_raw_update(EMBERQ_OP_CAS, word, desired, expected, EMBERQ_RELAXED) == expected;
}

/* Credit */

/* Up to what any wave can ask for. */
EMBERQ_INLINE emberq_u32 emberq_credit_available(const struct emberq_port_state *state)
{
    emberq_i64 credit = emberq_atomic_load(&state->credit, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    int high = (int)(credit >> 32);

    return high == 0 ? (emberq_u32)credit : high < 0 ? 0 : ~0U;
}

EMBERQ_INLINE void emberq_credit_give(struct emberq_port_state *state, emberq_u64 amount)
{
    emberq_state_add(&state->credit, amount);
}

/*
 * Takes `amount`, and returns whether there was that much. If not, the caller gives it back.
 * Callers look first, so waves that only wait never overdraw.
 */
EMBERQ_INLINE int emberq_credit_take(struct emberq_port_state *state, emberq_u32 amount)
{
    return (emberq_i64)emberq_state_add(&state->credit, 0 - (emberq_u64)amount) >= amount ||
           !EMBERQ_GUARD(overdraft_is_undone);
}

/*
 * Returns the credit that the caller now owes the others. Two leaders can bring the same level, so
 * that is only what its own maximum gained.
 */
EMBERQ_INLINE emberq_u64 emberq_credit_refill(struct emberq_port_state *state, emberq_u64 level,
                                              int order)
{
    emberq_u64 old = emberq_raw_update(EMBERQ_OP_MAX, &state->granted, level, 0, order);

    return level > old ? level - old : 0;
}

/*
 * Looks. A GPU serves its loads of one host word one after another, so a thousand waves that all
 * asked would wait a thousand trips. One looks at a time, and the others use what it has found.
 *
 * No message depends on that turn, so one that is not given back is taken away, and it has no
 * memory order. At worst a lane goes by old news, and gives up though it need not have.
 */

/* `looks` rises by this when a look begins, and again when it ends. */
#define EMBERQ_LOOK_STEP 256U

enum emberq_look {
    EMBERQ_LOOK_AWAITED, /* another wave is looking */
    EMBERQ_LOOK_RECENT,  /* so it is, but one has begun and ended since the caller asked */
    EMBERQ_LOOK_MINE
};

/*
 * `seen` is the state's `looks`. The leader keeps `*awaited` for its call, starting from 0. It is
 * the value that ends the awaited look, plus the rounds that it has been waited for.
 */
EMBERQ_INLINE enum emberq_look emberq_look_begin(struct emberq_port_state *state, emberq_u32 seen,
                                                 emberq_u32 *awaited)
{
    int is_free = !(seen & EMBERQ_LOOK_STEP);
    int is_overdue = *awaited % EMBERQ_LOOK_STEP == EMBERQ_LOOK_STEP - 1;
    int is_mine = (is_free || (is_overdue && EMBERQ_GUARD(overdue_turn_is_taken))) &&
                  (emberq_state_swap(&state->looks, seen, seen ^ EMBERQ_LOOK_STEP) ||
                   !EMBERQ_GUARD(turn_is_swapped)) &&
                  is_free;
    emberq_u32 steps = (EMBERQ_GUARD(look_begins_after_call) || is_mine) ? 3 : 1;

    if ((is_mine && EMBERQ_GUARD(own_look_is_awaited)) || is_overdue || !*awaited)
        *awaited = (seen + steps * EMBERQ_LOOK_STEP) & ~EMBERQ_LOOK_STEP;
    if (is_mine)
        return EMBERQ_LOOK_MINE;

    int is_recent = (int)(seen + EMBERQ_LOOK_STEP - *awaited) > 0;

    *awaited = is_recent ? 0 : *awaited + 1;
    return is_recent ? EMBERQ_LOOK_RECENT : EMBERQ_LOOK_AWAITED;
}

/* After the refill. */
EMBERQ_INLINE void emberq_look_end(struct emberq_port_state *state, emberq_u32 status,
                                   emberq_u32 awaited)
{
    if (EMBERQ_GUARD(look_shares_status))
        emberq_state_write(&state->status, status);
    emberq_state_swap(&state->looks, awaited - EMBERQ_LOOK_STEP, awaited);
}

/* What it means to lack credit, given the port's status. */
EMBERQ_INLINE int emberq_status_verdict(emberq_u32 status)
{
    return status == 0 ? EMBERQ_ROUND_BLOCKED : status < 256 ? -(int)status : -EBADMSG;
}

/*
 * The same after a recent look, for a lane that has not got its `amount`. The credit can be too low
 * for a moment, while another wave refills or has overdrawn, so this asks what is really left.
 */
EMBERQ_INLINE int emberq_look_verdict(const struct emberq_port_state *state, emberq_u32 amount)
{
    emberq_u64 taken = emberq_state_read(&state->taken);
    emberq_u64 granted = emberq_state_read(&state->granted);
    emberq_u32 status = (emberq_u32)emberq_state_read(&state->status);

    return taken + amount <= granted && EMBERQ_GUARD(verdict_ignores_credit)
               ? EMBERQ_ROUND_AGAIN
               : emberq_status_verdict(status);
}

#endif
