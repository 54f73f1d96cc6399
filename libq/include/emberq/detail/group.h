/*
 * Lanes that act as one.
 *
 * A call can be entered by any subset of a wave, and those lanes can bring different counters or
 * queues. Two masks describe that. `lanes` is who entered together. It is read once, at the entry,
 * because on NVIDIA the hardware may part them again at any branch, and a second reading could then
 * differ from lane to lane. A group's `members` are those of `lanes` that share one object.
 *
 * The groups run through the same code side by side, each with its own mask. Every branch around a
 * vote or a shuffle goes the same way for all the members, so a group never parts across one. No
 * group waits for another, so it does not matter in which order a compiler lays out the sides of a
 * branch, which on AMD is the order in which they run. A loop that does wait turns on a vote of all
 * the `lanes`.
 */
#ifndef EMBERQ_DETAIL_GROUP_H
#define EMBERQ_DETAIL_GROUP_H

#include <emberq/detail/platform.h>

struct emberq_group {
    emberq_lanes members;
    emberq_u32 lane; /* the caller, who is one of them */
};

EMBERQ_INLINE emberq_lanes emberq_lanes_below(emberq_lanes lanes, emberq_u32 lane)
{
    return lanes & (((emberq_lanes)1 << lane) - 1);
}

EMBERQ_INLINE struct emberq_group emberq_group_of(emberq_lanes members)
{
    struct emberq_group group = {members, emberq_raw_place().lane};

    return group;
}

EMBERQ_INLINE emberq_u32 emberq_group_size(const struct emberq_group *group)
{
    return emberq_raw_count(group->members);
}

/* How many members come before the caller. */
EMBERQ_INLINE emberq_u32 emberq_group_rank(const struct emberq_group *group)
{
    return emberq_raw_count(emberq_lanes_below(group->members, group->lane));
}

/* The member that acts for all is the last. */
EMBERQ_INLINE int emberq_group_led_by_me(const struct emberq_group *group)
{
    return group->lane == emberq_raw_highest(group->members);
}

/* The leader's value. */
EMBERQ_INLINE emberq_u64 emberq_group_hear(const struct emberq_group *group, emberq_u64 value)
{
    return emberq_raw_shuffle(group->members, value, emberq_raw_highest(group->members));
}

/*
 * For what every member has just loaded from one place. On a GPU that is one instruction. The host
 * back end's lanes take turns, and so may have seen different values.
 */
EMBERQ_INLINE emberq_u32 emberq_group_alike(const struct emberq_group *group, emberq_u32 value)
{
#ifdef EMBERQ_GPU_COMPILER
    (void)group;
    return value;
#else
    return (emberq_u32)emberq_group_hear(group, value);
#endif
}

/* The members that say yes. */
EMBERQ_INLINE emberq_lanes emberq_group_vote(const struct emberq_group *group, int yes)
{
    return emberq_raw_ballot(group->members, yes);
}

/* How many of the members before the caller say yes. */
EMBERQ_INLINE emberq_u32 emberq_group_count_before(const struct emberq_group *group, int yes)
{
    return emberq_raw_count(emberq_lanes_below(emberq_group_vote(group, yes), group->lane));
}

/*
 * The sum of `amount` over the members up to and including the caller. The usual scan shifts by 1,
 * 2, 4... lanes and would read absent ones, so each member follows links to earlier members.
 */
EMBERQ_INLINE emberq_u64 emberq_group_scan(const struct emberq_group *group, emberq_u64 amount)
{
    emberq_lanes earlier = emberq_lanes_below(group->members, group->lane);
    emberq_u32 link = earlier ? emberq_raw_highest(earlier) : group->lane;
    emberq_u32 rank = emberq_raw_count(earlier);

    if (!emberq_group_vote(group, amount != emberq_group_hear(group, amount)))
        return amount * (rank + 1);
    EMBERQ_NO_UNROLL
    for (emberq_u32 reach = 1; reach < emberq_group_size(group); reach *= 2) {
        emberq_u64 theirs = emberq_raw_shuffle(group->members, amount, link);

        link = emberq_raw_shuffle32(group->members, link, link);
        if (rank >= reach)
            amount += theirs;
    }
    return amount;
}

#endif
