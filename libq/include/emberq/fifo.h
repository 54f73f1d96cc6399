/*
 * A bounded FIFO of fixed-size items, in the caller's memory: for the threads of one GPU, or for
 * CPU threads, but never for both at once. Any number of them may push and pop, also in divergent
 * code, and each thread's items keep their order. It needs no daemon, and on a GPU no library.
 *
 *   -EAGAIN      full or empty at timeout 0; or a pop that should simply be called again
 *   -ETIMEDOUT   the wait ran out
 *   -EPIPE       a work list has no work left
 *   -ENOSPC      a work list has overflowed
 *   -EINVAL      the FIFO was made from bad arguments, or `*item` is too small for it
 */
#ifndef EMBERQ_FIFO_H
#define EMBERQ_FIFO_H

#include <emberq/detail/fifo_wait.h>
#include <emberq/wave.h>

/* The memory that it needs. That is 0 for a size or a capacity of 0, or of over their maximum. */
EMBERQ_CONSTANT emberq_u64 emberq_fifo_bytes(emberq_u32 item_size, emberq_u64 capacity)
{
    if (item_size - 1 >= EMBERQ_FIFO_MAX_ITEM_SIZE || capacity - 1 >= EMBERQ_FIFO_MAX_CAPACITY)
        return 0;

    emberq_u32 shift = emberq_fifo_shift(capacity);

    return emberq_fifo_slots_offset(shift) + ((emberq_u64)emberq_fifo_stride(item_size) << shift);
}

/*
 * Plain data for a kernel's argument. The memory is aligned to 16, and zeroed before the first
 * push. This call does not touch it, so the host can make one for a device's.
 */
EMBERQ_INLINE emberq_fifo emberq_fifo_at(void *zeroed_memory, emberq_u32 item_size,
                                         emberq_u64 capacity)
{
    emberq_u64 address = (emberq_u64)zeroed_memory;
    emberq_fifo fifo = {0, 0, 0, 0, 0, 0};

    if (address && address % 16 == 0 && emberq_fifo_bytes(item_size, capacity)) {
        fifo.private_shift = emberq_fifo_shift(capacity);
        fifo.private_state = address;
        fifo.private_slots = address + emberq_fifo_slots_offset(fifo.private_shift);
        fifo.private_item_size = item_size;
        fifo.private_capacity = (emberq_u32)capacity;
    }
    return fifo;
}

EMBERQ_INLINE int emberq_fifo_push(emberq_fifo fifo, const void *item, emberq_i64 timeout_ns)
{
    return emberq_fifo_push_among(emberq_wave_active(), fifo, EMBERQ_NO_EXTENT, item, timeout_ns);
}

/* Lanes that wait together return together: once one has a result, those without get -EAGAIN. */
EMBERQ_INLINE int emberq_fifo_pop(emberq_fifo fifo, void *item, emberq_i64 timeout_ns)
{
    return emberq_fifo_pop_among(emberq_wave_active(), fifo, EMBERQ_NO_EXTENT, item, timeout_ns);
}

/* Only the caller's source shows the item's extent, and to the host back end which branch it is. */
#define emberq_fifo_push(fifo, ...)                                                                \
    emberq_fifo_push_among(emberq_wave_active(), fifo, EMBERQ_EXTENT(__VA_ARGS__), __VA_ARGS__)
#define emberq_fifo_pop(fifo, ...)                                                                 \
    emberq_fifo_pop_among(emberq_wave_active(), fifo, EMBERQ_EXTENT(__VA_ARGS__), __VA_ARGS__)

/* Empties it, while nobody else uses it. It clears only the slots that have been used. */
EMBERQ_INLINE void emberq_fifo_reset(emberq_fifo fifo)
{
    struct emberq_fifo_state *state = emberq_fifo_state_of(&fifo);
    struct emberq_chunk zeros = {0, 0};

    if (!state)
        return;

    emberq_u64 used = EMBERQ_FIFO_LOOK(&state->push.tickets);

    for (emberq_u32 index = 0; index < used && !(index >> fifo.private_shift); index += 4)
        emberq_raw_store_chunk(emberq_fifo_turn(&fifo, index), zeros);
    emberq_raw_store_chunk(&state->push.claims, zeros);
    emberq_raw_store_chunk(&state->push.tickets, zeros);
    emberq_raw_store_chunk(&state->pop.claims, zeros);
    emberq_raw_store_chunk(&state->pop.tickets, zeros);
}

/*
 * EMBERQ_FIFO_FOR_EACH(fifo, &item, &result) { ... }
 *
 * A work list. It runs the body in each lane that has popped an item, and the body may push more.
 * Push the first items before any lane enters it. It ends with -EPIPE in `result` once nothing is
 * queued and no body is running. While a body runs, a push to the full FIFO gives -ENOSPC at once,
 * and every loop then ends with that, until a reset.
 *
 * `continue` and `break` are safe in the body, as in EMBERQ_FOR_EACH. `return` and `goto` are not.
 */
#define EMBERQ_FIFO_FOR_EACH(fifo, item, result)                                                   \
    EMBERQ_FIFO_EACH_LOOP(EMBERQ_EACH_NAME(__COUNTER__), emberq_wave_active(),                     \
                          EMBERQ_EXTENT(item), fifo, item, result)

#endif
