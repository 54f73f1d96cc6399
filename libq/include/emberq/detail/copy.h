/*
 * Between a caller's bytes and chunks. Every access to a ring or a tray is a chunk, 16 aligned
 * bytes, whatever the alignment of the caller's buffer, because each can be a packet of its own.
 * Nothing outside that buffer is touched.
 */
#ifndef EMBERQ_DETAIL_COPY_H
#define EMBERQ_DETAIL_COPY_H

#include <emberq/detail/platform.h>
#include <emberq/detail/size_of.h>

/* NVRTC has no builtin of that name, and declares the function itself. */
#ifdef __CUDACC_RTC__
#define EMBERQ_MEMCPY memcpy
#else
#define EMBERQ_MEMCPY __builtin_memcpy
#endif

/* The size and the alignment of `*value`, as two arguments. */
#ifdef __cplusplus
#define EMBERQ_TYPE_OF(value) EMBERQ_SIZE_OF(value), alignof(decltype(*(value)))
#else
#define EMBERQ_TYPE_OF(value) EMBERQ_SIZE_OF(value), __alignof__(*(value))
#endif

/* gcc would warn of wide accesses to a short buffer, in branches that its size rules out. */
#ifdef EMBERQ_GPU_PASS
#define EMBERQ_FORGET_BOUNDS(pointer) ((void)0)
#else
#define EMBERQ_FORGET_BOUNDS(pointer) __asm__("" : "+r"(pointer))
#endif

/*
 * For a size and an alignment that are constants. It never looks at an address, so a value that is
 * in registers can stay there. The casts tell the compiler how wide its accesses may be.
 */
EMBERQ_INLINE void emberq_value_copy(void *to, const void *from, emberq_u32 size,
                                     emberq_u32 alignment)
{
    if (size == 0) /* and then an address may be NULL */
        return;
    if (alignment >= 16)
        EMBERQ_MEMCPY((struct emberq_chunk *)to, (const struct emberq_chunk *)from, size);
    else if (alignment >= 4)
        EMBERQ_MEMCPY((emberq_u32 *)to, (const emberq_u32 *)from, size);
    else
        EMBERQ_MEMCPY(to, from, size);
}

/*
 * The same into chunks, of which there are up to four. The pins keep AMD's compiler from waiting
 * for the value's loads, and so for stores, between the stores of the chunks.
 */
EMBERQ_INLINE void emberq_value_take(struct emberq_chunk *chunks, const void *value,
                                     emberq_u32 size, emberq_u32 alignment)
{
    emberq_value_copy(chunks, value, size, alignment);
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < 4; i++)
        if (i * 16 < size)
            EMBERQ_PIN_CHUNK(chunks[i]);
}

/* By words, since a choice between whole structs puts them in LDS or scratch on AMD. */
EMBERQ_INLINE void emberq_chunk_choose(struct emberq_chunk *chunk, struct emberq_chunk other,
                                       int yes)
{
    chunk->low = yes ? other.low : chunk->low;
    chunk->high = yes ? other.high : chunk->high;
}

/* The aligned word at `from + offset`, if all of it is within the `size` bytes. */
EMBERQ_INLINE emberq_u64 emberq_word_read(const unsigned char *from, int size, int offset)
{
    return offset >= 0 && offset <= size - 8 ? emberq_raw_read(from + offset, 8) : 0;
}

/* The 16 bytes at `from + offset`, which may be negative, with zeros for those outside `size`. */
EMBERQ_INLINE struct emberq_chunk emberq_chunk_read(const unsigned char *from, int size, int offset)
{
    int skew = (int)(((emberq_u64)from + (emberq_u64)offset) & 15);
    struct emberq_chunk chunk;

    EMBERQ_FORGET_BOUNDS(from);
    if (skew == 0 && offset >= 0 && offset <= size - 16) {
        emberq_raw_fetch(&chunk, from + offset);
        emberq_raw_arrive();
        return chunk;
    }
    skew &= 7;

    emberq_u64 first = emberq_word_read(from, size, offset - skew);
    emberq_u64 second = emberq_word_read(from, size, offset - skew + 8);
    emberq_u64 third = skew ? emberq_word_read(from, size, offset - skew + 16) : 0;

    /* The shift is in two steps because one by 64 is undefined. */
    chunk.low = first >> skew * 8 | second << 1 << (63 - skew * 8);
    chunk.high = second >> skew * 8 | third << 1 << (63 - skew * 8);

    /* Only the ragged ends of the source are left, before its first word and after its last. */
    int head = (offset - skew) & 7;
    int tail = size - ((size - head) & 7);

    EMBERQ_NO_UNROLL
    for (int at = offset < 0 ? 0 : offset;; at++) {
        at = at >= head && at < tail ? tail : at;
        if (at >= size || at >= offset + 16)
            return chunk;

        emberq_u64 byte = emberq_raw_read(from + at, 1) << ((at - offset) & 7) * 8;

        chunk.low |= at - offset < 8 ? byte : 0;
        chunk.high |= at - offset < 8 ? 0 : byte;
    }
}

/* Writes as much of a chunk as is `left` of the message. */
EMBERQ_INLINE void emberq_chunk_write(unsigned char *to, emberq_u32 left, struct emberq_chunk chunk)
{
    EMBERQ_FORGET_BOUNDS(to);
    if (left >= 16 && (emberq_u64)to % 16 == 0) {
        *(struct emberq_chunk *)to = chunk;
        return;
    }
    EMBERQ_NO_UNROLL
    for (unsigned char *end = to + (left < 16 ? left : 16); to < end;) {
        emberq_u32 bits = (emberq_u64)to % 4 == 0 && end - to >= 4 ? 32 : 8;

        if (bits == 32)
            ((struct emberq_half_word *)to)->bits = (emberq_u32)chunk.low;
        else
            *to = (unsigned char)chunk.low;
        chunk.low = chunk.low >> bits | chunk.high << (64 - bits);
        chunk.high >>= bits;
        to += bits / 8;
    }
}

#endif
