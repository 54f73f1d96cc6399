/*
 * The calls of platform.h on AMD GPUs. A wave runs in lockstep, so the lanes of a mask are together
 * already, and a mask only keeps other lanes out of a result.
 */
#ifndef EMBERQ_DETAIL_AMD_H
#define EMBERQ_DETAIL_AMD_H

/* The period of the constant clock, which device code cannot ask for. */
#ifndef EMBERQ_AMD_TICK_NS
#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__)
#define EMBERQ_AMD_TICK_NS 40
#else
#define EMBERQ_AMD_TICK_NS 10
#endif
#endif

typedef emberq_u64 emberq_lanes;

#define EMBERQ_SHORTEST_PAUSE_NS 64U
#define EMBERQ_LONGEST_PAUSE_NS 32000U

/* The older family of builtins is deprecated. They differ in their names and in their CAS. */
#ifdef __MEMORY_SCOPE_SYSTEM
#define EMBERQ_AMD_ATOMIC(name, suffix) __scoped_atomic_##name##suffix
#define EMBERQ_AMD_SCOPE(old_name, name) __MEMORY_SCOPE_##name
#define EMBERQ_AMD_CAS(word, expected, value, ...)                                                 \
    __scoped_atomic_compare_exchange_n(word, expected, value, false, __VA_ARGS__)
#else
#define EMBERQ_AMD_ATOMIC(name, suffix) __hip_atomic_##name
#define EMBERQ_AMD_SCOPE(old_name, name) __HIP_MEMORY_SCOPE_##old_name
#define EMBERQ_AMD_CAS __hip_atomic_compare_exchange_strong
#endif

EMBERQ_INLINE int emberq_amd_scope(int scope)
{
    return scope == EMBERQ_SCOPE_BLOCK    ? EMBERQ_AMD_SCOPE(WORKGROUP, WRKGRP)
           : scope == EMBERQ_SCOPE_DEVICE ? EMBERQ_AMD_SCOPE(AGENT, DEVICE)
                                          : EMBERQ_AMD_SCOPE(SYSTEM, SYSTEM);
}

/*
 * Makes the release half of `order`, and returns what is left of it. Some versions of LLVM drop the
 * wait for the cache's write-back, so that the access overtakes the data. Hence it is spelt out.
 */
EMBERQ_INLINE int emberq_amd_release(int order, int scope)
{
    if (order == EMBERQ_RELAXED || order == EMBERQ_ACQUIRE || scope == EMBERQ_SCOPE_BLOCK)
        return order;
    if (scope == EMBERQ_SCOPE_DEVICE)
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    else
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
#if defined(__GFX12__)
    __asm__ volatile("s_wait_storecnt 0x0" : : : "memory");
#elif defined(__GFX9__) || defined(__gfx90a__) || defined(__gfx940__)
    __asm__ volatile("s_waitcnt vmcnt(0)" : : : "memory");
#endif
    return EMBERQ_FAILURE_ORDER(order);
}

EMBERQ_INLINE emberq_u64 emberq_raw_load(const volatile void *word, int bytes, int order, int scope)
{
    if (bytes == 4)
        return EMBERQ_AMD_ATOMIC(load, _n)((emberq_u32 *)word, order, emberq_amd_scope(scope));
    return EMBERQ_AMD_ATOMIC(load, _n)((emberq_u64 *)word, order, emberq_amd_scope(scope));
}

EMBERQ_INLINE void emberq_raw_store(volatile void *word, int bytes, emberq_u64 value, int order,
                                    int scope)
{
    int rest = emberq_amd_release(order, scope);

    scope = emberq_amd_scope(scope);
    if (bytes == 4)
        EMBERQ_AMD_ATOMIC(store, _n)((emberq_u32 *)word, (emberq_u32)value, rest, scope);
    else
        EMBERQ_AMD_ATOMIC(store, _n)((emberq_u64 *)word, value, rest, scope);

    /* No merging with another branch's relaxed store: the assembly should show fence and store. */
    if (rest != order)
        __asm__ volatile("");
}

template <class Signed, class Word>
EMBERQ_INLINE Word emberq_amd_modify(int operation, Word *word, Word value, Word expected,
                                     int order, int scope)
{
    switch (operation) {
    case EMBERQ_OP_EXCHANGE:
        return EMBERQ_AMD_ATOMIC(exchange, _n)(word, value, order, scope);
    case EMBERQ_OP_ADD:
        return EMBERQ_AMD_ATOMIC(fetch_add, )(word, value, order, scope);
    case EMBERQ_OP_AND:
        return EMBERQ_AMD_ATOMIC(fetch_and, )(word, value, order, scope);
    case EMBERQ_OP_OR:
        return EMBERQ_AMD_ATOMIC(fetch_or, )(word, value, order, scope);
    case EMBERQ_OP_XOR:
        return EMBERQ_AMD_ATOMIC(fetch_xor, )(word, value, order, scope);
    case EMBERQ_OP_MAX:
        return EMBERQ_AMD_ATOMIC(fetch_max, )(word, value, order, scope);
    case EMBERQ_OP_MIN:
        return EMBERQ_AMD_ATOMIC(fetch_min, )(word, value, order, scope);
    case EMBERQ_OP_MAX_SIGNED:
        return (Word)EMBERQ_AMD_ATOMIC(fetch_max, )((Signed *)word, (Signed)value, order, scope);
    case EMBERQ_OP_MIN_SIGNED:
        return (Word)EMBERQ_AMD_ATOMIC(fetch_min, )((Signed *)word, (Signed)value, order, scope);
    default:
        EMBERQ_AMD_CAS(word, &expected, value, order, EMBERQ_FAILURE_ORDER(order), scope);
        return expected;
    }
}

EMBERQ_INLINE emberq_u64 emberq_raw_modify(int operation, volatile void *word, int bytes,
                                           emberq_u64 value, emberq_u64 expected, int order,
                                           int scope)
{
    order = emberq_amd_release(order, scope);
    if (bytes == 4)
        return emberq_amd_modify<int>(operation, (emberq_u32 *)word, (emberq_u32)value,
                                      (emberq_u32)expected, order, emberq_amd_scope(scope));
    return emberq_amd_modify<emberq_i64>(operation, (emberq_u64 *)word, value, expected, order,
                                         emberq_amd_scope(scope));
}

/* A sequentially consistent fence has the same instructions as one that releases and acquires. */
EMBERQ_INLINE void emberq_raw_fence(int order, int scope)
{
    if (scope == EMBERQ_SCOPE_BLOCK) {
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
        return;
    }
    if (emberq_amd_release(order, scope) == EMBERQ_RELAXED)
        return;
    if (scope == EMBERQ_SCOPE_DEVICE)
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    else
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
}

EMBERQ_INLINE void emberq_raw_acquire(const emberq_u64 *)
{
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
}

EMBERQ_INLINE int emberq_raw_is_private(const void *address)
{
    return __builtin_amdgcn_is_private((const __attribute__((address_space(0))) void *)address);
}

/*
 * Before LLVM 17, a ballot of a constant can be replaced by one from outside the branch. And where
 * both sides of a branch begin or end alike, LLVM 15 moves that out of it, up to a `nomerge`.
 */
EMBERQ_INLINE emberq_u64 emberq_amd_active(void)
{
    int opaque = 1;

    [[clang::nomerge]]
    {
        __asm__ volatile("" : "+v"(opaque));
    }

    emberq_u64 lanes = __ballot(opaque);

    [[clang::nomerge]]
    {
        __asm__ volatile("");
    }
    return lanes;
}
#define emberq_raw_active() emberq_amd_active()

EMBERQ_INLINE emberq_u64 emberq_raw_ballot(emberq_u64 lanes, int vote)
{
    return __ballot(vote) & lanes;
}

/* `lane` must be the same in all the lanes that are here. */
EMBERQ_INLINE emberq_u64 emberq_amd_read_lane(emberq_u64 value, emberq_u32 lane)
{
    emberq_u32 low = __builtin_amdgcn_readlane((emberq_u32)value, lane);
    emberq_u32 high = __builtin_amdgcn_readlane((emberq_u32)(value >> 32), lane);

    return (emberq_u64)high << 32 | low;
}

EMBERQ_INLINE emberq_lanes emberq_raw_match(emberq_lanes lanes, emberq_u64 key)
{
    emberq_lanes mine = 0;

    for (emberq_lanes left = emberq_amd_active(); left;) {
        int same = key == emberq_amd_read_lane(key, __builtin_ctzl(left));
        emberq_lanes these = __ballot(same);

        mine = same ? these : mine;
        left &= ~these;
    }
    return mine & lanes;
}

/* On RDNA, which has `permlane16`, a permute stays within its half of a wave of 64. */
EMBERQ_INLINE emberq_u32 emberq_raw_shuffle32(emberq_lanes, emberq_u32 value, emberq_u32 lane)
{
#if __has_builtin(__builtin_amdgcn_permlane16)
    if (warpSize == 64) {
        emberq_u32 mine = 0;

        for (emberq_lanes left = emberq_amd_active(); left;) {
            emberq_u32 source = __builtin_amdgcn_readlane(lane, __builtin_ctzl(left));
            emberq_u32 theirs = __builtin_amdgcn_readlane(value, source);

            mine = lane == source ? theirs : mine;
            left &= ~__ballot(lane == source);
        }
        return mine;
    }
#endif
    return __builtin_amdgcn_ds_bpermute(lane * 4, value);
}

EMBERQ_INLINE emberq_u64 emberq_raw_shuffle(emberq_lanes lanes, emberq_u64 value, emberq_u32 lane)
{
    emberq_u32 low = emberq_raw_shuffle32(lanes, (emberq_u32)value, lane);

    return (emberq_u64)emberq_raw_shuffle32(lanes, (emberq_u32)(value >> 32), lane) << 32 | low;
}

/* This binds only the compiler: the counters that a later release waits for are the wave's. */
EMBERQ_INLINE void emberq_raw_sync(emberq_u64)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

/* A release waits only for its own wave's stores. */
EMBERQ_INLINE void emberq_raw_block_flush(void)
{
    emberq_amd_release(EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
    __syncthreads();
}

EMBERQ_INLINE struct emberq_place emberq_raw_place(void)
{
    return {__lane_id(), (emberq_u32)warpSize, threadIdx.x, blockDim.x, blockIdx.x, gridDim.x};
}

EMBERQ_INLINE emberq_u32 emberq_raw_count(emberq_u64 lanes)
{
    return __builtin_popcountl(lanes);
}

EMBERQ_INLINE emberq_u32 emberq_raw_highest(emberq_u64 lanes)
{
    return 63 - __builtin_clzl(lanes);
}

EMBERQ_INLINE emberq_u64 emberq_raw_clock(void)
{
#if __has_builtin(__builtin_amdgcn_s_sendmsg_rtnl)
    return __builtin_amdgcn_s_sendmsg_rtnl(0x83 /* the constant clock */) * EMBERQ_AMD_TICK_NS;
#elif __has_builtin(__builtin_amdgcn_s_memrealtime) && !defined(__gfx1100__) &&                    \
    !defined(__gfx1101__) && !defined(__gfx1102__) && !defined(__gfx1103__)
    return __builtin_amdgcn_s_memrealtime() * EMBERQ_AMD_TICK_NS;
#else
#define EMBERQ_CLOCK_IS_STUCK 1
    return 0;
#endif
}

/* One step is up to 192 cycles, which is about 64 ns at the fastest shader clocks. */
EMBERQ_INLINE void emberq_raw_sleep(emberq_u32 nanoseconds)
{
#pragma nounroll
    for (emberq_u32 steps = nanoseconds / 64 + 1; steps; steps--)
        __builtin_amdgcn_s_sleep(3);
}

#endif
