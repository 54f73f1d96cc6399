/*
 * Every atomic access and barrier that the host side uses, beside those of the short path. Each
 * acquire and release in the core carries a label such as [stamp]; docs/design.md lists the pairs
 * and what they make visible.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <emberq/detail/short_path.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))

#define load_relaxed(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define load_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define load_seq_cst(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define store_relaxed(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define store_release(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define store_seq_cst(word, value) __atomic_store_n(word, value, __ATOMIC_SEQ_CST)

/* Read-modify-writes are all sequentially consistent. A failed swap updates `*expected`. */
#define fetch_add(word, value) __atomic_fetch_add(word, value, __ATOMIC_SEQ_CST)
#define fetch_or(word, value) __atomic_fetch_or(word, value, __ATOMIC_SEQ_CST)
#define exchange(word, value) __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST)
#define compare_swap(word, expected, value)                                                        \
    __atomic_compare_exchange_n(word, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

#define tally(word, count) emberq_short_tally(word, count)

/* Around reads of records that are not yet owned. */
#define speculation_begin() EMBERQ_SPECULATION(Begin)
#define speculation_end() EMBERQ_SPECULATION(End)

/* ThreadSanitizer knows no fences. */
#ifdef EMBERQ_THREAD_SANITIZER
#define fence_acquire() __atomic_signal_fence(__ATOMIC_ACQUIRE)
#define fence_full() fetch_add(&(int){0}, 0)
#else
#define fence_acquire() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define fence_full() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#endif

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb" ::: "memory");
#endif
}

#define CACHE_LINE 64

static inline uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline void raise_high_water(uint32_t *word, uint32_t value)
{
    uint32_t seen = load_seq_cst(word);

    while (seen < value && !compare_swap(word, &seen, value))
        continue;
}

/* Anybody could have overwritten it. */
static inline uint32_t load_high_water(const uint32_t *word, uint32_t limit)
{
    return lesser(load_seq_cst(word), limit);
}
