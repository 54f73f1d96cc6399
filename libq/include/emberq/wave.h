/*
 * Waves of 32 or 64 lanes: counting with one atomic per wave, and the votes and shuffles beneath.
 * Everything works in divergent code. Outside a kernel, the caller is a wave of one lane.
 */
#ifndef EMBERQ_WAVE_H
#define EMBERQ_WAVE_H

#include <emberq/atomic.h>
#include <emberq/detail/group.h>

EMBERQ_INLINE emberq_u32 emberq_wave_width(void)
{
    return emberq_raw_place().width;
}

EMBERQ_INLINE emberq_u32 emberq_wave_lane(void)
{
    return emberq_raw_place().lane;
}

/* The lanes that are at this call together, a bit for each. Read it once and pass it on. */
#define emberq_wave_active() emberq_raw_active()

/* Each of `lanes` must make the next three calls, with the same mask. */

/* The lanes whose vote is not 0. */
EMBERQ_INLINE emberq_u64 emberq_wave_ballot(emberq_u64 lanes, int vote)
{
    return emberq_raw_ballot(lanes, vote);
}

/* The value that `lane`, one of `lanes`, has passed. */
EMBERQ_INLINE emberq_u64 emberq_wave_shuffle(emberq_u64 lanes, emberq_u64 value, emberq_u32 lane)
{
    return emberq_raw_shuffle(lanes, value, lane);
}

/* What any of them wrote before, all of them see afterwards. */
EMBERQ_INLINE void emberq_wave_sync(emberq_u64 lanes)
{
    emberq_raw_sync(lanes); /* [wave] */
}

/* The body of the calls below. The syncs extend the leader's order to the other lanes. */
EMBERQ_INLINE emberq_u64 emberq_add_among(emberq_lanes lanes, volatile void *word, int bytes,
                                          emberq_u64 amount, int order, int scope, int answer)
{
    struct emberq_group group = emberq_group_of(emberq_raw_match(lanes, (emberq_u64)word));
    emberq_u32 leader = emberq_raw_highest(group.members); /* its sum is the total */
    emberq_u64 sum = emberq_group_scan(&group, amount);
    emberq_u64 old = 0;

    if (order != EMBERQ_RELAXED)
        emberq_raw_sync(lanes); /* [wave] */
    if (group.lane == leader)
        old = emberq_raw_modify(EMBERQ_OP_ADD, word, bytes, sum, 0, order, scope);
    if (answer)
        old = emberq_raw_shuffle(group.members, old, leader);
    if (order != EMBERQ_RELAXED)
        emberq_raw_sync(lanes); /* [wave] */
    return old + sum - amount;
}

/*
 * One atomic for all the active lanes that name the same word, of 32 or 64 bits. Each lane gets
 * the value that it would have found had they gone one by one, lowest lane first. These are
 * read-modify-writes, so they are not safe across PCIe.
 */

#define emberq_wave_add(word, amount, order, scope)                                                \
    EMBERQ_TYPED(word, emberq_add_among(emberq_wave_active(), word, EMBERQ_WORD_SIZE(word),        \
                                        amount, order, scope, 1))
#define emberq_wave_sub(word, amount, order, scope)                                                \
    emberq_wave_add(word, 0 - (emberq_u64)(amount), order, scope)
#define emberq_wave_increment(word, order, scope) emberq_wave_add(word, 1, order, scope)
#define emberq_wave_decrement(word, order, scope) emberq_wave_sub(word, 1, order, scope)

/* The same without a result, so that the wave need not wait for one. */

#define emberq_wave_add_void(word, amount, order, scope)                                           \
    ((void)emberq_add_among(emberq_wave_active(), word, EMBERQ_WORD_SIZE(word), amount, order,     \
                            scope, 0))
#define emberq_wave_sub_void(word, amount, order, scope)                                           \
    emberq_wave_add_void(word, 0 - (emberq_u64)(amount), order, scope)
#define emberq_wave_increment_void(word, order, scope) emberq_wave_add_void(word, 1, order, scope)
#define emberq_wave_decrement_void(word, order, scope) emberq_wave_sub_void(word, 1, order, scope)

#endif
