/*
 * How a port's waves share what the host has granted: bytes of a ring, or tickets of a tray. The
 * host only ever raises a level in the queue's file. All that needs a read-modify-write is here, in
 * the device's own memory, and counts from the port's start, so that zeroed memory is ready to use.
 *
 * A leader first takes credit, which can fail and be undone, and only then its place in `taken`,
 * which cannot. So a wave that gives up leaves no hole. Only leaders make these calls.
 */
#ifndef EMBERQ_DETAIL_CREDIT_H
#define EMBERQ_DETAIL_CREDIT_H

#include <emberq/atomic.h>
#include <emberq/detail/layout.h>
#include <emberq/detail/wait.h>

/* The busy words have a cache line each. */
struct emberq_port_state {
    emberq_i64 credit; /* granted less taken, less whatever is between the two steps */
    emberq_u64 unused0[15];
    emberq_u64 taken;
    emberq_u64 unused1[15];
    emberq_u64 granted; /* the highest level that any wave has seen */
    emberq_u64 largest; /* pop: the same for the tray's `largest` */
    emberq_u64 unused2[14];
    emberq_u64 looks; /* rises when a wave has looked at the host and will have to wait */
};

EMBERQ_STATIC_ASSERT(sizeof(struct emberq_port_state) <= EMBERQ_GPU_STATE_SIZE);

/* What a round can leave a lane with, beside 0 and a negative errno. */
#define EMBERQ_ROUND_AGAIN 1   /* it lost a race */
#define EMBERQ_ROUND_BLOCKED 2 /* the ring is full, or the tray is empty */

/* Ends a lane's wait if its time is up. At timeout 0, a lost race does not count as its try. */
EMBERQ_INLINE int emberq_round_expire(int result, const struct emberq_wait *wait)
{
    if (result <= 0 || (result == EMBERQ_ROUND_AGAIN && wait->timeout == 0))
        return result;

    int verdict = emberq_wait_verdict(wait);

    return verdict ? verdict : result;
}

/* A lane's memory of `looks`, before its first look. */
#define EMBERQ_NEVER_LOOKED (~0UL)

EMBERQ_INLINE struct emberq_port_state *emberq_state_of(const emberq_gpu *queue)
{
    return (struct emberq_port_state *)queue->state;
}

EMBERQ_INLINE int emberq_port_check(const emberq_gpu *queue, emberq_u32 direction)
{
    if (queue->layout != EMBERQ_LAYOUT_VERSION)
        return -EPROTO;
    return queue->direction == direction ? EMBERQ_ROUND_AGAIN : -EINVAL;
}

/* 0, or the negative errno that ends the port's waits. It costs a trip across the bus. */
EMBERQ_INLINE int emberq_port_status(const emberq_gpu *queue)
{
    int status =
        emberq_atomic_load((const int *)queue->status, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);

    return status >= 0 ? -status : -EBADMSG;
}

EMBERQ_INLINE emberq_u64 emberq_state_read(const emberq_u64 *word)
{
    return emberq_atomic_load(word, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

EMBERQ_INLINE emberq_u64 emberq_credit_available(const struct emberq_port_state *state)
{
    emberq_i64 credit = emberq_atomic_load(&state->credit, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);

    return credit > 0 ? (emberq_u64)credit : 0;
}

/*
 * What is really left. The credit can be less for a moment, while another wave refills or has
 * overdrawn, so only this may make a call report that the queue is full or empty.
 */
EMBERQ_INLINE emberq_u64 emberq_credit_room(const struct emberq_port_state *state)
{
    emberq_u64 taken = emberq_state_read(&state->taken);
    emberq_u64 granted = emberq_state_read(&state->granted);

    return granted > taken ? granted - taken : 0;
}

EMBERQ_INLINE void emberq_credit_give(struct emberq_port_state *state, emberq_u64 amount)
{
    emberq_atomic_add(&state->credit, amount, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

/* Takes `amount` or nothing. Callers look first, so waves that only wait never overdraw. */
EMBERQ_INLINE int emberq_credit_take(struct emberq_port_state *state, emberq_u64 amount)
{
    if (emberq_atomic_sub(&state->credit, amount, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) >=
        (emberq_i64)amount)
        return 1;
    emberq_credit_give(state, amount);
    return 0;
}

/*
 * Two leaders can bring the same level, so each adds only what its own maximum gained.
 * Release G pairs with acquire G below, and hands on what this leader has learnt from the host.
 */
EMBERQ_INLINE void emberq_credit_refill(struct emberq_port_state *state, emberq_u64 level)
{
    emberq_u64 old = emberq_atomic_max(&state->granted, level, EMBERQ_RELEASE, EMBERQ_SCOPE_DEVICE);

    if (level > old)
        emberq_credit_give(state, level - old);
}

/* Acquire G. The refill that reached `level` came before the credit that the caller has used. */
EMBERQ_INLINE void emberq_credit_acquire(const struct emberq_port_state *state, emberq_u64 level)
{
    while (emberq_atomic_load(&state->granted, EMBERQ_ACQUIRE, EMBERQ_SCOPE_DEVICE) < level) {
    }
}

/*
 * Thousands of waiting waves would fill the bus with their polls. So after its first look, a wave
 * looks at the host only if no other has done so since its last turn. A look that finds the port
 * stopped is not counted, and then each wave sees that for itself.
 */
EMBERQ_INLINE int emberq_look_is_due(const struct emberq_port_state *state, emberq_u64 *looks)
{
    emberq_u64 before = *looks;

    *looks = emberq_state_read(&state->looks);
    return before == EMBERQ_NEVER_LOOKED || before == *looks;
}

EMBERQ_INLINE void emberq_look_count(struct emberq_port_state *state, emberq_u64 *looks)
{
    *looks = emberq_atomic_add(&state->looks, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE) + 1;
}

#endif
