/*
 * Copies between lanes' own buffers and the host. Each lane first makes what it has kept for
 * itself. Then all of them go through the shared ones together, a chunk each.
 */
#ifndef EMBERQ_DETAIL_SHARE_H
#define EMBERQ_DETAIL_SHARE_H

#include <emberq/detail/group.h>

/* The caller's part of one copy: the chunks at `offset` and at every `step` after it. */
struct emberq_share {
    unsigned char *to;
    const unsigned char *from;
    emberq_u32 size;
    emberq_u32 offset;
    emberq_u32 step;
};

/* Takes the next of the `owners`, each of whom has the whole of its copy in `own`. */
EMBERQ_INLINE struct emberq_share emberq_share_next(const struct emberq_group *group,
                                                    emberq_lanes *owners,
                                                    const struct emberq_share *own)
{
    emberq_u32 owner = emberq_raw_highest(*owners);
    struct emberq_share share;

    *owners = emberq_lanes_below(*owners, owner);
    share.to = (unsigned char *)emberq_raw_shuffle(group->members, (emberq_u64)own->to, owner);
    share.from =
        (const unsigned char *)emberq_raw_shuffle(group->members, (emberq_u64)own->from, owner);
    share.size = emberq_raw_shuffle32(group->members, own->size, owner);
    share.offset = emberq_group_rank(group) * 16;
    share.step = emberq_group_size(group) * 16;
    return share;
}

#endif
