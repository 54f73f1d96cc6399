#include "format/split.h"

#ifdef __SSE2__
#include <emmintrin.h>
#else
#include <endian.h>
#include <string.h>
#endif

#define BLOCK 64
#define SELDOM(condition) __builtin_expect_with_probability(condition, 0, 0.999)

/* Bit i says whether block[i] is `byte`. */
static uint64_t find_all(const char *block, char byte)
{
    uint64_t found = 0;

#ifdef __SSE2__
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(block + i));

        found |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte))) << i;
    }
#else
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;

    for (int i = 0; i < BLOCK; i += 8) {
        uint64_t word;

        memcpy(&word, block + i, sizeof word);
        word = le64toh(word) ^ 0x0101010101010101 * (unsigned char)byte;

        /* The top bit of each byte that is now zero; the product gathers those in the top byte. */
        uint64_t zeros = ~(((word & low_bits) + low_bits) | word | low_bits);

        found |= zeros * 0x2040810204081 >> 56 << i;
    }
#endif
    return found;
}

size_t split_messages(struct split *split, emberq_slice *messages, size_t capacity)
{
    const struct split rules = *split;
    const char *start = rules.at;
    size_t count = 0, cut = 0;

    for (const char *block = start; rules.end - block >= BLOCK && capacity - count >= BLOCK;
         block += BLOCK) {
        for (uint64_t found = find_all(block, rules.terminator); found; found &= found - 1) {
            const char *end = block + (unsigned)__builtin_ctzll(found);
            size_t size = (size_t)(end - start);

            /* Branches, since all lines of a file take the same ones. */
            if (SELDOM(size && end[-1] == '\r') && rules.terminator)
                size--;
            if (SELDOM(size > rules.limit))
                goto done;
            if (!SELDOM(!size && rules.skip_empty))
                messages[count++] = (emberq_slice){start, size};
            start = end + 1;
            cut++;
        }
    }
done:
    split->at = start;
    split->cut += cut;
    return count;
}
