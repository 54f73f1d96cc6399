/*
 * How messages are filled and checked, in the same way for every contender.
 *
 * A message's first word is its tag: the producer and a sequence number. Each other marked word is
 * the tag mixed with that word's index, so bytes of another message, lap or offset do not pass.
 * The first cache line and the last word are always marked. The words between are marked at a
 * stride, because writing and reading them all would cost as much as the copy being measured.
 */
#pragma once

#include "bench/trial/trial.h"

#define HOT static inline __attribute__((always_inline))

#define TAG_SHIFT 56
#define TAG_FIRST(producer) ((uint64_t)(producer) << TAG_SHIFT | 1)
#define TAG_END UINT64_MAX /* the producers are done */

#define LINE_WORDS 8
#define GOLDEN 0x9e3779b97f4a7c15UL

/* In words. Touching the body of a message that is passed in place would be a copy in disguise. */
HOT size_t message_stride(void)
{
    if (settings.check_all)
        return 1;
    return settings.zero_copy ? settings.size : 256 / sizeof(uint64_t);
}

HOT void message_fill(uint64_t *words, size_t size, size_t stride, uint64_t tag)
{
    size_t count = size / sizeof *words;

    for (size_t i = 0; i < count && i < LINE_WORDS; i++)
        words[i] = tag ^ i * GOLDEN;
    for (size_t i = LINE_WORDS - 1 + stride; i < count; i += stride)
        words[i] = tag ^ i * GOLDEN;
    words[count - 1] = tag ^ (count - 1) * GOLDEN;
}

/* Returns the tag of a message that is whole, and fails otherwise. */
HOT uint64_t message_check(const uint64_t *words, size_t size, size_t stride)
{
    size_t count = size / sizeof *words;
    uint64_t tag = words[0];
    uint64_t wrong = words[count - 1] ^ tag ^ (count - 1) * GOLDEN;

    for (size_t i = 0; i < count && i < LINE_WORDS; i++)
        wrong |= words[i] ^ tag ^ i * GOLDEN;
    for (size_t i = LINE_WORDS - 1 + stride; i < count; i += stride)
        wrong |= words[i] ^ tag ^ i * GOLDEN;
    if (wrong)
        fail("corrupt message: the one tagged %#lx", tag);
    return tag;
}

/*
 * With several consumers, none sees every number. Each side sums this over its messages instead,
 * and the totals must agree. It is not linear, so losses and repeats do not cancel out.
 */
HOT uint64_t tag_digest(uint64_t tag)
{
    uint64_t mixed = tag * GOLDEN;

    return mixed ^ mixed >> 32;
}
