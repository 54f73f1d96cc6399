/*
 * The calls of platform.h on a CPU: in a kernel on the host back end, or on any other thread. All
 * scopes are the same here.
 */
#ifndef EMBERQ_DETAIL_HOST_H
#define EMBERQ_DETAIL_HOST_H

#include <emberq/detail/host_fence.h>

typedef emberq_u64 emberq_lanes;

/* A wave of fibers is too slow to spin, and would keep the CPU from what it waits for. */
#define EMBERQ_SHORTEST_PAUSE_NS (emberq_raw_place().width > 1 ? 50000U : 64U)
#define EMBERQ_LONGEST_PAUSE_NS 2000000U

EMBERQ_INLINE emberq_u64 emberq_raw_load(const volatile void *word, int bytes, int order, int scope)
{
    emberq_u64 value = bytes == 4 ? __atomic_load_n((const volatile emberq_u32 *)word, order)
                                  : __atomic_load_n((const volatile emberq_u64 *)word, order);

    (void)scope;
    emberq_host_after_read(order);
    return value;
}

EMBERQ_INLINE void emberq_raw_store(volatile void *word, int bytes, emberq_u64 value, int order,
                                    int scope)
{
    (void)scope;
    emberq_host_before_write(order);
    if (bytes == 4)
        __atomic_store_n((volatile emberq_u32 *)word, (emberq_u32)value, order);
    else
        __atomic_store_n((volatile emberq_u64 *)word, value, order);
}

EMBERQ_INLINE emberq_u64 emberq_host_cas(volatile void *word, int bytes, emberq_u64 value,
                                         emberq_u64 expected, int order)
{
    emberq_u32 narrow = (emberq_u32)expected;

    if (bytes == 4) {
        __atomic_compare_exchange_n((volatile emberq_u32 *)word, &narrow, (emberq_u32)value, 0,
                                    order, EMBERQ_FAILURE_ORDER(order));
        return narrow;
    }
    __atomic_compare_exchange_n((volatile emberq_u64 *)word, &expected, value, 0, order,
                                EMBERQ_FAILURE_ORDER(order));
    return expected;
}

/* Leaves the larger, by an unsigned comparison of both with the bits of `flip` inverted. */
EMBERQ_INLINE emberq_u64 emberq_host_max(volatile void *word, int bytes, emberq_u64 value,
                                         emberq_u64 flip, int order)
{
    emberq_u64 seen = emberq_raw_load(word, bytes, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
    emberq_u64 old;

    if (bytes == 4)
        value = (emberq_u32)value;
    do {
        old = seen;
        seen =
            emberq_host_cas(word, bytes, (old ^ flip) > (value ^ flip) ? old : value, old, order);
    } while (seen != old);
    return old;
}

#define EMBERQ_HOST_MODIFY(builtin)                                                                \
    (bytes == 4 ? builtin((volatile emberq_u32 *)word, (emberq_u32)value, order)                   \
                : builtin((volatile emberq_u64 *)word, value, order))

EMBERQ_INLINE emberq_u64 emberq_host_modify(int operation, volatile void *word, int bytes,
                                            emberq_u64 value, emberq_u64 expected, int order)
{
    emberq_u64 sign = 1UL << (8 * bytes - 1);

    switch (operation) {
    case EMBERQ_OP_EXCHANGE:
        return EMBERQ_HOST_MODIFY(__atomic_exchange_n);
    case EMBERQ_OP_ADD:
        return EMBERQ_HOST_MODIFY(__atomic_fetch_add);
    case EMBERQ_OP_AND:
        return EMBERQ_HOST_MODIFY(__atomic_fetch_and);
    case EMBERQ_OP_OR:
        return EMBERQ_HOST_MODIFY(__atomic_fetch_or);
    case EMBERQ_OP_XOR:
        return EMBERQ_HOST_MODIFY(__atomic_fetch_xor);
    case EMBERQ_OP_MAX:
        return emberq_host_max(word, bytes, value, 0, order);
    case EMBERQ_OP_MIN:
        return emberq_host_max(word, bytes, value, ~0UL, order);
    case EMBERQ_OP_MAX_SIGNED:
        return emberq_host_max(word, bytes, value, sign, order);
    case EMBERQ_OP_MIN_SIGNED:
        return emberq_host_max(word, bytes, value, ~sign, order);
    default:
        return emberq_host_cas(word, bytes, value, expected, order);
    }
}

EMBERQ_INLINE emberq_u64 emberq_raw_modify(int operation, volatile void *word, int bytes,
                                           emberq_u64 value, emberq_u64 expected, int order,
                                           int scope)
{
    emberq_u64 old;

    (void)scope;
    emberq_host_check_modify(word);
    emberq_host_before_write(order);
    old = emberq_host_modify(operation, word, bytes, value, expected, order);
    emberq_host_after_read(order);
    return old;
}

/* A second load, since ThreadSanitizer knows no fences. */
EMBERQ_INLINE void emberq_raw_acquire(const emberq_u64 *word)
{
    (void)__atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* It may be a record's header, which consumers poll. */
EMBERQ_INLINE void emberq_raw_store_chunk(void *to, struct emberq_chunk chunk)
{
    __atomic_store_n((emberq_u64 *)to, chunk.low, __ATOMIC_RELAXED);
    __atomic_store_n((emberq_u64 *)to + 1, chunk.high, __ATOMIC_RELAXED);
}

EMBERQ_INLINE int emberq_raw_is_private(const void *address)
{
    return emberq_host_is_private(address);
}

EMBERQ_INLINE emberq_u64 emberq_active_at(emberq_u64 site)
{
    return emberq_host_active(site);
}

/* A host compiler may copy or merge calls, so a return address would not identify the site. */
#define emberq_raw_active() emberq_active_at((emberq_u64)__COUNTER__ << 32 | __LINE__)

EMBERQ_INLINE emberq_u64 emberq_raw_ballot(emberq_u64 lanes, int vote)
{
    return emberq_host_ballot(lanes, vote);
}

EMBERQ_INLINE emberq_u64 emberq_raw_shuffle(emberq_u64 lanes, emberq_u64 value, emberq_u32 lane)
{
    return emberq_host_shuffle(lanes, value, lane);
}

EMBERQ_INLINE emberq_u32 emberq_raw_shuffle32(emberq_u64 lanes, emberq_u32 value, emberq_u32 lane)
{
    return (emberq_u32)emberq_host_shuffle(lanes, value, lane);
}

EMBERQ_INLINE emberq_u64 emberq_raw_match(emberq_u64 lanes, emberq_u64 key)
{
    return emberq_host_match(lanes, key);
}

/* A template's instances are one place in the source, but different code on a GPU. */
EMBERQ_INLINE emberq_u64 emberq_raw_alike(emberq_u64 lanes, emberq_u32 size)
{
    return emberq_host_match(lanes, size);
}

EMBERQ_INLINE void emberq_raw_part(emberq_u64 lanes, int served)
{
    emberq_host_part(lanes, served);
}

EMBERQ_INLINE void emberq_raw_sync(emberq_u64 lanes)
{
    emberq_host_sync(lanes);
}

EMBERQ_INLINE void emberq_raw_block_sync(void)
{
    emberq_host_block_sync();
}

EMBERQ_INLINE struct emberq_place emberq_raw_place(void)
{
    return *emberq_host_place();
}

EMBERQ_INLINE emberq_u64 emberq_raw_block_share(emberq_u64 value)
{
    return emberq_host_block_share(value);
}

EMBERQ_INLINE void emberq_raw_block_flush(void)
{
    emberq_host_block_sync();
}

EMBERQ_INLINE struct emberq_block_place emberq_raw_block_place(void)
{
    struct emberq_place place = emberq_raw_place();
    struct emberq_block_place in_block = {place.thread, place.threads};

    return in_block;
}

EMBERQ_INLINE emberq_u32 emberq_raw_count(emberq_u64 lanes)
{
    return (emberq_u32)__builtin_popcountl(lanes);
}

EMBERQ_INLINE emberq_u32 emberq_raw_highest(emberq_u64 lanes)
{
    return (emberq_u32)(63 - __builtin_clzl(lanes));
}

EMBERQ_INLINE emberq_u64 emberq_raw_clock(void)
{
    return emberq_host_clock();
}

EMBERQ_INLINE void emberq_raw_sleep(emberq_u32 nanoseconds)
{
    emberq_host_sleep(nanoseconds);
}

#endif
