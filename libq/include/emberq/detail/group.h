/*
 * Lanes that act as one.
 *
 * A call can be entered by any subset of a wave, and those lanes can bring different counters or
 * queues. Two masks describe that. `lanes` is who entered together. It is read once, at the entry,
 * because on NVIDIA the hardware may part them again at any branch, and a second reading could then
 * differ from lane to lane. `members` is the part of `lanes` that shares one object.
 *
 * Every vote and shuffle is made by all of `lanes`, members or not, and every branch around one is
 * taken on the result of a vote. So the lanes never part across a wave operation, and none depends
 * on the order in which a compiler lays out the sides of a branch, which on AMD is the order in
 * which they run. The groups are served one after another, and none waits while it is served.
 */
#ifndef EMBERQ_DETAIL_GROUP_H
#define EMBERQ_DETAIL_GROUP_H

#include <emberq/detail/platform.h>

struct emberq_group {
    emberq_u64 lanes;
    emberq_u64 members;
    emberq_u32 leader; /* the member that acts for all */
    emberq_u32 lane;   /* the caller */
};

EMBERQ_INLINE emberq_u64 emberq_lanes_below(emberq_u64 lanes, emberq_u32 lane)
{
    return lanes & ((1UL << lane) - 1);
}

EMBERQ_INLINE emberq_u32 emberq_lanes_lowest(emberq_u64 lanes)
{
    return emberq_raw_highest(lanes & (0 - lanes));
}

EMBERQ_INLINE int emberq_group_includes_me(const struct emberq_group *group)
{
    return (int)(group->members >> group->lane & 1);
}

EMBERQ_INLINE int emberq_group_led_by_me(const struct emberq_group *group)
{
    return group->lane == group->leader;
}

/* How many members come before the caller. */
EMBERQ_INLINE emberq_u32 emberq_group_rank(const struct emberq_group *group)
{
    return emberq_raw_count(emberq_lanes_below(group->members, group->lane));
}

/* The members that say yes. */
EMBERQ_INLINE emberq_u64 emberq_group_vote(const struct emberq_group *group, int yes)
{
    return emberq_raw_ballot(group->lanes, yes) & group->members;
}

/* The leader's value. */
EMBERQ_INLINE emberq_u64 emberq_group_hear(const struct emberq_group *group, emberq_u64 value)
{
    return emberq_raw_shuffle(group->lanes, value, group->leader);
}

/* The last member's value. */
EMBERQ_INLINE emberq_u64 emberq_group_last(const struct emberq_group *group, emberq_u64 value)
{
    return emberq_raw_shuffle(group->lanes, value, emberq_raw_highest(group->members));
}

/* Keeps the members that say yes, and returns whether there are any. */
EMBERQ_INLINE int emberq_group_narrow(struct emberq_group *group, int yes)
{
    group->members = emberq_group_vote(group, yes);
    if (group->members)
        group->leader = emberq_lanes_lowest(group->members);
    return group->members != 0;
}

/* Takes out of `*waiting`, which is not empty, its first lane and all that have the same key. */
EMBERQ_INLINE struct emberq_group emberq_group_next(emberq_u64 lanes, emberq_u64 *waiting,
                                                    emberq_u64 key)
{
    struct emberq_group group = {lanes, *waiting, emberq_lanes_lowest(*waiting),
                                 emberq_raw_place().lane};

    group.members = emberq_group_vote(&group, key == emberq_group_hear(&group, key));
    *waiting &= ~group.members;
    return group;
}

/*
 * The sum of `amount` over the members up to and including the caller. The usual scan shifts by 1,
 * 2, 4... lanes and would read absent ones, so each member follows links to earlier members.
 */
EMBERQ_DEVICE_FN emberq_u64 emberq_group_scan(const struct emberq_group *group, emberq_u64 amount)
{
    if (!emberq_group_vote(group, amount != emberq_group_hear(group, amount)))
        return amount * (emberq_group_rank(group) + 1);

    emberq_u64 earlier = emberq_lanes_below(group->members, group->lane);
    emberq_u32 link = earlier ? emberq_raw_highest(earlier) : group->lane;
    emberq_u32 rank = emberq_raw_count(earlier);

    for (emberq_u32 reach = 1; reach < emberq_raw_count(group->members); reach *= 2) {
        emberq_u64 theirs = emberq_raw_shuffle(group->lanes, amount, link);

        link = (emberq_u32)emberq_raw_shuffle(group->lanes, link, link);
        if (rank >= reach)
            amount += theirs;
    }
    return amount;
}

#endif
