/*
 * A FIFO's memory, which holds no address and is an empty FIFO when it is all zeros.
 *
 *   | push: claims | push: tickets | pop: claims | pop: tickets | the slots' turns | the slots |
 *
 * Each counter has a cache line. The slots are a power of two, and at least the capacity.
 */
#ifndef EMBERQ_DETAIL_FIFO_LAYOUT_H
#define EMBERQ_DETAIL_FIFO_LAYOUT_H

#include <emberq/detail/platform.h>

#define EMBERQ_FIFO_MAX_ITEM_SIZE (1U << 20)
#define EMBERQ_FIFO_MAX_CAPACITY 0x7fffffffUL

/* So that C++ can size an array, such as one in shared memory. */
#if defined(__cplusplus) && __cplusplus >= 201402L
#define EMBERQ_CONSTANT EMBERQ_INLINE constexpr
#else
#define EMBERQ_CONSTANT EMBERQ_INLINE
#endif

/* All zeros if it was made from bad arguments. */
typedef struct emberq_fifo {
    emberq_u64 private_state; /* the address of its struct emberq_fifo_state */
    emberq_u64 private_slots;
    emberq_u32 private_item_size;
    emberq_u32 private_capacity;
    emberq_u32 private_shift; /* there are 1 << shift slots */
    emberq_u32 private_unused;
} emberq_fifo;

/*
 * The low half of `claims` is a signed count, which may rise to a limit. For pushes that is the
 * room in use, up to the capacity. For pops it is minus the items that wait, up to 0.
 */
struct emberq_fifo_side {
    emberq_u64 claims;
    emberq_u64 unused0[15];
    emberq_u64 tickets; /* how many calls have ever got their claim */
    emberq_u64 unused1[15];
};

struct emberq_fifo_state {
    struct emberq_fifo_side push, pop;
};

/* The high half of the pushes' claims is for work lists. The word is 0 when no work is left. */
#define EMBERQ_FIFO_BODY (1UL << 32) /* for each body that is running */
#define EMBERQ_FIFO_OVERFLOWED (1UL << 63)

EMBERQ_INLINE struct emberq_fifo_state *emberq_fifo_state_of(const emberq_fifo *fifo)
{
    return (struct emberq_fifo_state *)emberq_raw_per_lane(fifo->private_state);
}

/* With four slots or more, the turns fill whole chunks. */
EMBERQ_CONSTANT emberq_u32 emberq_fifo_shift(emberq_u64 capacity)
{
    emberq_u32 shift = 2;

    while (1UL << shift < capacity)
        shift++;
    return shift;
}

EMBERQ_CONSTANT emberq_u32 emberq_fifo_stride(emberq_u32 item_size)
{
    return (item_size + 3) & ~3U;
}

EMBERQ_CONSTANT emberq_u64 emberq_fifo_slots_offset(emberq_u32 shift)
{
    return sizeof(struct emberq_fifo_state) + (sizeof(emberq_u32) << shift);
}

EMBERQ_INLINE emberq_u32 emberq_fifo_index(const emberq_fifo *fifo, emberq_u64 ticket)
{
    return (emberq_u32)ticket & ((1U << fifo->private_shift) - 1);
}

EMBERQ_INLINE unsigned char *emberq_fifo_slot(const emberq_fifo *fifo, emberq_u32 index)
{
    return (unsigned char *)fifo->private_slots +
           (emberq_u64)index * emberq_fifo_stride(fifo->private_item_size);
}

/* A slot's turn counts its uses: it is twice the lap for that lap's push, and then 1 more. */
EMBERQ_INLINE emberq_u32 *emberq_fifo_turn(const emberq_fifo *fifo, emberq_u32 index)
{
    return (emberq_u32 *)(emberq_fifo_state_of(fifo) + 1) + index;
}

#endif
