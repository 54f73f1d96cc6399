/*
 * Copying a FIFO's item, whose size is known only at run time. A loop over its bytes would move a
 * kernel's variable from registers to the stack. So each call also passes an `extent`: the size of
 * the variable that holds the item, if it is one. A small variable is copied whole, with no loop.
 */
#ifndef EMBERQ_DETAIL_ITEM_H
#define EMBERQ_DETAIL_ITEM_H

#include <emberq/detail/copy.h>
#include <emberq/detail/fifo_layout.h>

#define EMBERQ_NO_EXTENT (~0UL)
#define EMBERQ_ITEM_WORDS 16U

/*
 * The extent for a macro's arguments, of which the item is the first. A pointer's type does not
 * tell it, since a `float *` may point to a row of four, so this looks for the spelling `&name`.
 */
#ifdef __cplusplus
extern "C++" {
#ifdef EMBERQ_GPU_COMPILER
#define EMBERQ_ANYWHERE __host__ __device__
#else
#define EMBERQ_ANYWHERE
#endif

/* Called on what follows the `&`. */
/* NOLINTNEXTLINE(misc-no-recursion): C++11 has no loop in a constant expression */
EMBERQ_ANYWHERE constexpr bool emberq_is_name(const char *text)
{
    return *text == 0 || *text == ',' ||
           ((*text == '_' || (*text >= '0' && *text <= '9') ||
             ((*text | 32) >= 'a' && (*text | 32) <= 'z')) &&
            emberq_is_name(text + 1));
}

template <class Object> EMBERQ_ANYWHERE char (&emberq_bytes_of(Object *, ...))[sizeof(Object)];
EMBERQ_ANYWHERE char (&emberq_bytes_of(...))[EMBERQ_FIFO_MAX_ITEM_SIZE]; /* of unknown size */

template <bool is_named, emberq_u64 bytes> struct emberq_extent {
    static constexpr emberq_u64 value = is_named ? bytes : EMBERQ_NO_EXTENT;
};
}

#define EMBERQ_EXTENT(...)                                                                         \
    (emberq_extent < *#__VA_ARGS__ == '&' && emberq_is_name(&#__VA_ARGS__[1]),                     \
     sizeof emberq_bytes_of(__VA_ARGS__) > ::value)
#else
#define EMBERQ_EXTENT(...) EMBERQ_NO_EXTENT
#endif

/* False if the compiler can see that `size` bytes would overrun the caller's object. */
EMBERQ_INLINE int emberq_item_fits(const void *item, emberq_u64 extent, emberq_u32 size)
{
#ifdef EMBERQ_GPU_PASS
    (void)item;
    return size <= extent;
#else
    return size <= extent && size <= __builtin_object_size(item, 0);
#endif
}

/* Any size, in the widest steps that both addresses allow. */
EMBERQ_INLINE void emberq_item_copy(unsigned char *to, const unsigned char *from, emberq_u32 size)
{
    emberq_u32 skew = (emberq_u32)(emberq_u64)to | (emberq_u32)(emberq_u64)from;
    emberq_u32 at = 0;

    EMBERQ_FORGET_BOUNDS(to);
    EMBERQ_FORGET_BOUNDS(from);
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

/* A small variable on its way. A slot is padded to words, and aligned if it is whole chunks. */
union emberq_item {
    struct emberq_chunk chunks[EMBERQ_ITEM_WORDS / 4];
    emberq_u32 words[EMBERQ_ITEM_WORDS];
};

EMBERQ_INLINE void emberq_item_write(unsigned char *slot, const unsigned char *item,
                                     emberq_u32 size, emberq_u64 extent)
{
    union emberq_item copy = {{{0, 0}}};

    if (extent > sizeof copy) {
        emberq_item_copy(slot, item, size);
        return;
    }
    EMBERQ_MEMCPY(&copy, item, extent);
    if (size % 16 == 0) {
        EMBERQ_UNROLL
        for (emberq_u32 i = 0; i < EMBERQ_ITEM_WORDS / 4; i++)
            if (i * 16 + 16 <= extent && i * 16 < size)
                ((struct emberq_chunk *)slot)[i] = copy.chunks[i];
        return;
    }
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_ITEM_WORDS; i++)
        if (i * 4 < extent && i * 4 < size)
            ((struct emberq_half_word *)slot)[i].bits = copy.words[i];
}

/* What a variable has beyond the item keeps its value. */
EMBERQ_INLINE void emberq_item_read(unsigned char *item, const unsigned char *slot, emberq_u32 size,
                                    emberq_u64 extent)
{
    union emberq_item copy = {{{0, 0}}};

    if (extent > sizeof copy) {
        emberq_item_copy(item, slot, size);
        return;
    }
    EMBERQ_FORGET_BOUNDS(item);
    EMBERQ_MEMCPY(&copy, item, extent);
    if (size % 16 == 0) {
        EMBERQ_UNROLL
        for (emberq_u32 i = 0; i < EMBERQ_ITEM_WORDS / 4; i++)
            if (i * 16 + 16 <= extent && i * 16 < size)
                copy.chunks[i] = ((const struct emberq_chunk *)slot)[i];
    } else {
        EMBERQ_UNROLL
        for (emberq_u32 i = 0; i < EMBERQ_ITEM_WORDS; i++)
            if (i * 4 < extent && i * 4 < size) {
                emberq_u32 word = ((const struct emberq_half_word *)slot)[i].bits;
                emberq_u32 kept = size - i * 4 < 4 ? ~0U << size % 4 * 8 : 0;

                copy.words[i] = (copy.words[i] & kept) | (word & ~kept);
            }
    }
    EMBERQ_MEMCPY(item, &copy, extent);
}

#endif
