/*
 * Atomics for host and device code. `word` points to an aligned integer of 32 or 64 bits, and the
 * result has its type. Every call takes an order and a scope:
 *
 *   EMBERQ_RELAXED, EMBERQ_ACQUIRE, EMBERQ_RELEASE, EMBERQ_ACQ_REL, EMBERQ_SEQ_CST
 *   EMBERQ_SCOPE_BLOCK, EMBERQ_SCOPE_DEVICE, EMBERQ_SCOPE_SYSTEM
 *
 * Only loads and stores are safe across PCIe. A kernel keeps the rest to the device's own memory.
 */
#ifndef EMBERQ_ATOMIC_H
#define EMBERQ_ATOMIC_H

#include <emberq/detail/platform.h>

#define emberq_atomic_load(word, order, scope)                                                     \
    EMBERQ_TYPED(word, emberq_raw_load(word, EMBERQ_WORD_SIZE(word), order, scope))

#define emberq_atomic_store(word, value, order, scope)                                             \
    emberq_raw_store(word, EMBERQ_WORD_SIZE(word), (emberq_u64)(value), order, scope)

#define EMBERQ_MODIFY(operation, word, value, expected, order, scope)                              \
    EMBERQ_TYPED(word,                                                                             \
                 emberq_raw_modify(operation, word, EMBERQ_WORD_SIZE(word), (emberq_u64)(value),   \
                                   (emberq_u64)(expected), order, scope))

/* Each of these returns the value that it found. */

#define emberq_atomic_exchange(word, value, order, scope)                                          \
    EMBERQ_MODIFY(EMBERQ_OP_EXCHANGE, word, value, 0, order, scope)

/* It has stored `desired` exactly when it returns `expected`. */
#define emberq_atomic_cas(word, expected, desired, order, scope)                                   \
    EMBERQ_MODIFY(EMBERQ_OP_CAS, word, desired, expected, order, scope)

#define emberq_atomic_add(word, value, order, scope)                                               \
    EMBERQ_MODIFY(EMBERQ_OP_ADD, word, value, 0, order, scope)

#define emberq_atomic_sub(word, value, order, scope)                                               \
    emberq_atomic_add(word, 0 - (emberq_u64)(value), order, scope)

#define emberq_atomic_and(word, value, order, scope)                                               \
    EMBERQ_MODIFY(EMBERQ_OP_AND, word, value, 0, order, scope)

#define emberq_atomic_or(word, value, order, scope)                                                \
    EMBERQ_MODIFY(EMBERQ_OP_OR, word, value, 0, order, scope)

#define emberq_atomic_xor(word, value, order, scope)                                               \
    EMBERQ_MODIFY(EMBERQ_OP_XOR, word, value, 0, order, scope)

#define emberq_atomic_not(word, order, scope) emberq_atomic_xor(word, ~0UL, order, scope)

/* These two compare as unsigned, whatever the word's type. */
#define emberq_atomic_min(word, value, order, scope)                                               \
    EMBERQ_MODIFY(EMBERQ_OP_MIN, word, value, 0, order, scope)

#define emberq_atomic_max(word, value, order, scope)                                               \
    EMBERQ_MODIFY(EMBERQ_OP_MAX, word, value, 0, order, scope)

/* And these two as signed. */
#define emberq_atomic_min_signed(word, value, order, scope)                                        \
    EMBERQ_MODIFY(EMBERQ_OP_MIN_SIGNED, word, value, 0, order, scope)

#define emberq_atomic_max_signed(word, value, order, scope)                                        \
    EMBERQ_MODIFY(EMBERQ_OP_MAX_SIGNED, word, value, 0, order, scope)

/* As C11's atomic_thread_fence(). It is not a barrier: no thread waits for another. */
EMBERQ_INLINE void emberq_atomic_fence(int order, int scope)
{
    if (order != EMBERQ_RELAXED)
        emberq_raw_fence(order, scope);
}

#endif
