/*
 * Moving payloads across the bus. Every access to a ring or a tray is 16 aligned bytes, whatever
 * the alignment of the caller's buffer, because each one can be a packet of its own. The wave
 * copies a large payload together, so that neighbouring lanes touch neighbouring bytes.
 */
#ifndef EMBERQ_DETAIL_COPY_H
#define EMBERQ_DETAIL_COPY_H

#include <emberq/detail/group.h>

#define EMBERQ_SHARED_COPY_BYTES 256U

struct EMBERQ_OVERLAY(8) emberq_word {
    emberq_u64 bits;
};

/* The queue's side is aligned and padded to 16. The other side is exactly `size` bytes. */
struct emberq_copy {
    unsigned char *to;
    const unsigned char *from;
    emberq_u32 size;
};

EMBERQ_INLINE void emberq_chunk_put(struct emberq_chunk *chunk, emberq_u32 index, emberq_u64 byte)
{
    if (index < 8)
        chunk->low |= byte << index * 8;
    else
        chunk->high |= byte << (index - 8) * 8;
}

/* The 16 bytes at `offset`, with zeros past the end. It reads nothing outside the source. */
EMBERQ_INLINE struct emberq_chunk emberq_chunk_read(const struct emberq_copy *copy,
                                                    emberq_u32 offset)
{
    const unsigned char *from = copy->from + offset;
    emberq_u32 left = copy->size - offset;
    emberq_u32 skew = (emberq_u32)((emberq_u64)from % 8);
    struct emberq_chunk chunk = {0, 0};

    if (left >= 16 && (emberq_u64)from % 16 == 0)
        return *(const struct emberq_chunk *)from;

    if (skew == 0 && left >= 8 && left % 8 == 0) {
        chunk.low = ((const struct emberq_word *)from)[0].bits;
        chunk.high = left > 8 ? ((const struct emberq_word *)from)[1].bits : 0;
    } else if (offset > 0 && left >= 24) {
        const struct emberq_word *words = (const struct emberq_word *)(from - skew);

        /* The shift is in two steps because one by 64 is undefined. */
        chunk.low = words[0].bits >> skew * 8 | words[1].bits << 1 << (63 - skew * 8);
        chunk.high = words[1].bits >> skew * 8 | words[2].bits << 1 << (63 - skew * 8);
    } else {
        for (emberq_u32 i = 0; i < 16 && i < left; i++)
            emberq_chunk_put(&chunk, i, from[i]);
    }
    return chunk;
}

EMBERQ_INLINE void emberq_chunk_write(const struct emberq_copy *copy, emberq_u32 offset,
                                      struct emberq_chunk chunk)
{
    unsigned char *to = copy->to + offset;
    emberq_u32 left = copy->size - offset;

    if (left >= 16 && (emberq_u64)to % 16 == 0) {
        *(struct emberq_chunk *)to = chunk;
        return;
    }
    for (emberq_u32 i = 0; i < 16 && i < left; i++)
        to[i] = (unsigned char)((i < 8 ? chunk.low : chunk.high) >> i % 8 * 8);
}

/* Copies chunk `first` and every `step`th after it. */
EMBERQ_INLINE void emberq_copy_chunks(const struct emberq_copy *copy, int direction,
                                      emberq_u32 first, emberq_u32 step)
{
    for (emberq_u32 offset = first * 16; offset < copy->size; offset += step * 16) {
        if (direction == EMBERQ_PUSH)
            *(struct emberq_chunk *)(copy->to + offset) = emberq_chunk_read(copy, offset);
        else
            emberq_chunk_write(copy, offset, *(const struct emberq_chunk *)(copy->from + offset));
    }
}

/*
 * Makes each lane's copy, which may be of no bytes, and syncs the lanes. A buffer on a lane's stack
 * cannot be reached by the others, so that lane is on its own however large it is.
 */
EMBERQ_INLINE void emberq_copy_among(emberq_u64 lanes, struct emberq_copy mine, int direction)
{
    struct emberq_copy offer = {0, 0, 0};

    if (mine.size >= EMBERQ_SHARED_COPY_BYTES &&
        !emberq_raw_is_private(direction == EMBERQ_PUSH ? mine.from : mine.to))
        offer = mine;
    else
        emberq_copy_chunks(&mine, direction, 0, 1);

    emberq_u64 owners = emberq_raw_ballot(lanes, offer.size != 0);
    emberq_u32 rank = emberq_raw_count(emberq_lanes_below(lanes, emberq_raw_place().lane));

    if (owners)
        emberq_raw_sync(lanes); /* the helpers must see what the owners have written or acquired */
    for (; owners; owners &= owners - 1) {
        emberq_u32 owner = emberq_lanes_lowest(owners);
        struct emberq_copy theirs;

        theirs.to = (unsigned char *)emberq_raw_shuffle(lanes, (emberq_u64)offer.to, owner);
        theirs.from = (unsigned char *)emberq_raw_shuffle(lanes, (emberq_u64)offer.from, owner);
        theirs.size = (emberq_u32)emberq_raw_shuffle(lanes, offer.size, owner);
        emberq_copy_chunks(&theirs, direction, rank, emberq_raw_count(lanes));
    }
    emberq_raw_sync(lanes);
}

#endif
