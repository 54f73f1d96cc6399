/*
 * Copying a FIFO's item, whose size is known only at run time. A loop over its bytes would move a
 * kernel's variable from registers to the stack. So each call also passes its `extent`: the size of
 * the object that it was given, where the compiler can tell. A small one is copied without a loop.
 */
#ifndef EMBERQ_DETAIL_ITEM_H
#define EMBERQ_DETAIL_ITEM_H

#include <emberq/detail/copy.h>

#define EMBERQ_UNKNOWN_EXTENT (~0UL)
#define EMBERQ_SMALL_ITEM 64U

/*
 * NVIDIA's compilers have no __builtin_object_size(). There a macro's arguments, of which the item
 * is the first, are searched for the one case that matters: `&name`.
 */
#ifdef __CUDA_ARCH__
static constexpr __host__ __device__ bool emberq_begins_with_name(const char *text)
{
    if (*text != '&')
        return false;
    for (char c = *++text; c && c != ','; c = *++text)
        if (c != '_' && (c < '0' || c > '9') && ((c | 32) < 'a' || (c | 32) > 'z'))
            return false;
    return true;
}

template <class Object> __device__ char (&emberq_bytes_of(Object *, ...))[sizeof(Object)];
__device__ char &emberq_bytes_of(...);

#define EMBERQ_NAMED_EXTENT(...)                                                                   \
    (sizeof(char[1 + emberq_begins_with_name(#__VA_ARGS__)]) == 2                                  \
         ? sizeof emberq_bytes_of(__VA_ARGS__)                                                     \
         : EMBERQ_UNKNOWN_EXTENT)
#define EMBERQ_EXTENT(item, named) (named)
#else
#define EMBERQ_NAMED_EXTENT(...) EMBERQ_UNKNOWN_EXTENT
#define EMBERQ_EXTENT(item, named)                                                                 \
    ((named) == EMBERQ_UNKNOWN_EXTENT ? __builtin_object_size(item, 0) : (named))
#endif

/* Any size, in the widest steps that both addresses allow. */
EMBERQ_INLINE void emberq_item_copy_any(unsigned char *to, const unsigned char *from,
                                        emberq_u32 size)
{
    emberq_u32 skew = (emberq_u32)(emberq_u64)to | (emberq_u32)(emberq_u64)from;
    emberq_u32 at = 0;

    EMBERQ_NO_UNROLL
    for (; skew % 16 == 0 && at + 16 <= size; at += 16)
        *(struct emberq_chunk *)(to + at) = *(const struct emberq_chunk *)(from + at);
    EMBERQ_NO_UNROLL
    for (; skew % 4 == 0 && at + 4 <= size; at += 4)
        *(struct emberq_half_word *)(to + at) = *(const struct emberq_half_word *)(from + at);
    EMBERQ_NO_UNROLL
    for (; at < size; at++)
        to[at] = from[at];
}

/* Between a slot and the caller's object, either way. `size` is at most the `extent`. */
EMBERQ_INLINE void emberq_item_copy(unsigned char *to, const unsigned char *from, emberq_u32 size,
                                    emberq_u64 extent, int is_to_slot)
{
    struct emberq_chunk chunks[EMBERQ_SMALL_ITEM / 16];
    emberq_u32 slot_alignment = extent % 16 ? 4 : 16;

    EMBERQ_FORGET_BOUNDS(to);
    EMBERQ_FORGET_BOUNDS(from);
    if (extent > EMBERQ_SMALL_ITEM) {
        emberq_item_copy_any(to, from, size);
    } else if (size == extent) {
        emberq_value_copy(chunks, from, (emberq_u32)extent, is_to_slot ? 1 : slot_alignment);
        emberq_value_copy(to, chunks, (emberq_u32)extent, is_to_slot ? slot_alignment : 1);
    } else {
        EMBERQ_UNROLL
        for (emberq_u32 at = 0; at < EMBERQ_SMALL_ITEM; at++)
            if (at + 1 < extent && at < size)
                to[at] = from[at];
    }
}

#endif
