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
#include <emberq/detail/cell.h>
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
    emberq_u64 even;    /* pop: the messages below this level were all of one size */
    emberq_u64 unused2[13];
    emberq_u64 looks; /* changes when a wave has looked at the host and will have to wait */
    emberq_u64 unused3[15];
    struct emberq_cell
        blank; /* never written: the cell of every ticket, for a port without cells */
};

EMBERQ_STATIC_ASSERT(sizeof(struct emberq_port_state) <= EMBERQ_GPU_STATE_SIZE);

/* What a round can leave a lane with, beside 0 and a negative errno. */
#define EMBERQ_ROUND_AGAIN 1   /* it lost a race */
#define EMBERQ_ROUND_BLOCKED 2 /* the ring is full, or the tray is empty */

/* Ends a lane's wait if its time is up. At timeout 0, a lost race does not count as its try. */
EMBERQ_INLINE int emberq_round_expire(int result, struct emberq_wait *wait)
{
    if (result <= 0 || (result == EMBERQ_ROUND_AGAIN && wait->timeout == 0))
        return result;

    int verdict = emberq_wait_verdict(wait);

    return verdict ? verdict : result;
}

/* A lane's memory of `looks`, before its first look. After it, the lane keeps the low 31 bits. */
#define EMBERQ_NEVER_LOOKED (-1)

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

/* What a polled status word means: 0, or the negative errno that ends the port's waits. */
EMBERQ_INLINE int emberq_port_status(emberq_u32 word)
{
    return (int)word >= 0 ? -(int)word : -EBADMSG;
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

/* No wave asks for more than fits an int. */
EMBERQ_INLINE int emberq_clamp(emberq_i64 amount)
{
    return amount < 0 ? 0 : amount >> 31 ? 0x7fffffff : (int)amount;
}

EMBERQ_INLINE int emberq_credit_available(const struct emberq_port_state *state)
{
    emberq_i64 credit = emberq_atomic_load(&state->credit, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);

    return emberq_clamp(credit);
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
    emberq_state_add(&state->credit, amount);
}

/*
 * Takes `amount`, and returns whether there was that much. If not, the caller gives it back.
 * Callers look first, so waves that only wait never overdraw. A leader that has `gained` credit by
 * a refill pays that in here, and serves itself first.
 */
EMBERQ_INLINE int emberq_credit_take(struct emberq_port_state *state, emberq_u32 amount,
                                     emberq_u32 gained)
{
    emberq_i64 change = (emberq_i64)gained - amount;
    emberq_i64 before = (emberq_i64)emberq_state_add(&state->credit, (emberq_u64)change);

    return change >= 0 || before + change >= 0;
}

/*
 * Returns the credit that the caller now owes the others. Two leaders can bring the same level, so
 * that is only what its own maximum gained. Release G pairs with acquire G below, and hands on what
 * this leader has learnt from the host.
 */
EMBERQ_INLINE emberq_u64 emberq_credit_refill(struct emberq_port_state *state, emberq_u64 level)
{
    emberq_u64 old = emberq_raw_update(EMBERQ_OP_MAX, &state->granted, level, 0, EMBERQ_RELEASE);

    return level > old ? level - old : 0;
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
EMBERQ_INLINE int emberq_look_is_due(const struct emberq_port_state *state, int *looks)
{
    int before = *looks;

    *looks = (int)(emberq_state_read(&state->looks) & 0x7fffffff);
    return before == EMBERQ_NEVER_LOOKED || before == *looks;
}

/* Waves that look at the same time count once, which is all that the others need to know. */
EMBERQ_INLINE void emberq_look_count(struct emberq_port_state *state, int *looks)
{
    *looks = (int)(((emberq_u32)*looks + 1) & 0x7fffffff);
    emberq_state_write(&state->looks, (emberq_u64)*looks);
}

#endif
