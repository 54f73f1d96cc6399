/* What the tests of <emberq/fifo.h> share. */
#pragma once

#include <emberq/fifo.h>

#include "kernels/rig.h"

#define BUMP(word) emberq_atomic_add(word, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE)
#define PEEK(word) emberq_atomic_load(word, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE)

/* How often each result came, by its errno. */
struct tally {
    uint32_t of[ETIMEDOUT + 1];
};

static inline emberq_fifo rig_fifo(uint32_t item_size, uint64_t capacity)
{
    return emberq_fifo_at(rig_allocate(emberq_fifo_bytes(item_size, capacity)), item_size,
                          capacity);
}

static inline void rig_fifo_free(emberq_fifo fifo)
{
    emberq_device_free(emberq_fifo_state_of(&fifo));
}

static inline struct tally *rig_tally(void)
{
    return (struct tally *)rig_allocate(sizeof(struct tally));
}

/* Waits for the kernel. Its threads' results were `some` times one, and `rest` times another. */
static inline void assert_tally(struct tally *on_device, int one, uint32_t some, int another,
                                uint32_t rest)
{
    struct tally found = {{0}};
    struct tally expected = {{0}};

    expected.of[-one] += some;
    expected.of[-another] += rest;
    rig_collect(&found, on_device, sizeof found);
    for (size_t i = 0; i < COUNT(found.of); i++)
        if (found.of[i] != expected.of[i])
            fail_msg("the result -%zu came %u times, not %u", i, found.of[i], expected.of[i]);
}
