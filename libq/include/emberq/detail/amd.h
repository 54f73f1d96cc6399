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

#define EMBERQ_SHORTEST_PAUSE_NS 64U
#define EMBERQ_LONGEST_PAUSE_NS 32000U

EMBERQ_INLINE int emberq_amd_scope(int scope)
{
    return scope == EMBERQ_SCOPE_BLOCK    ? __HIP_MEMORY_SCOPE_WORKGROUP
           : scope == EMBERQ_SCOPE_DEVICE ? __HIP_MEMORY_SCOPE_AGENT
                                          : __HIP_MEMORY_SCOPE_SYSTEM;
}

EMBERQ_INLINE emberq_u64 emberq_raw_load(const volatile void *word, int bytes, int order, int scope)
{
    if (bytes == 4)
        return __hip_atomic_load((const emberq_u32 *)word, order, emberq_amd_scope(scope));
    return __hip_atomic_load((const emberq_u64 *)word, order, emberq_amd_scope(scope));
}

EMBERQ_INLINE void emberq_raw_store(volatile void *word, int bytes, emberq_u64 value, int order,
                                    int scope)
{
    if (bytes == 4)
        __hip_atomic_store((emberq_u32 *)word, (emberq_u32)value, order, emberq_amd_scope(scope));
    else
        __hip_atomic_store((emberq_u64 *)word, value, order, emberq_amd_scope(scope));
}

template <class Word>
EMBERQ_INLINE Word emberq_amd_modify(int operation, Word *word, Word value, Word expected,
                                     int order, int scope)
{
    switch (operation) {
    case EMBERQ_OP_EXCHANGE:
        return __hip_atomic_exchange(word, value, order, scope);
    case EMBERQ_OP_ADD:
        return __hip_atomic_fetch_add(word, value, order, scope);
    case EMBERQ_OP_AND:
        return __hip_atomic_fetch_and(word, value, order, scope);
    case EMBERQ_OP_OR:
        return __hip_atomic_fetch_or(word, value, order, scope);
    case EMBERQ_OP_XOR:
        return __hip_atomic_fetch_xor(word, value, order, scope);
    case EMBERQ_OP_MAX:
        return __hip_atomic_fetch_max(word, value, order, scope);
    default:
        __hip_atomic_compare_exchange_strong(word, &expected, value, order,
                                             EMBERQ_FAILURE_ORDER(order), scope);
        return expected;
    }
}

EMBERQ_INLINE emberq_u64 emberq_raw_modify(int operation, volatile void *word, int bytes,
                                           emberq_u64 value, emberq_u64 expected, int order,
                                           int scope)
{
    if (bytes == 4)
        return emberq_amd_modify(operation, (emberq_u32 *)word, (emberq_u32)value,
                                 (emberq_u32)expected, order, emberq_amd_scope(scope));
    return emberq_amd_modify(operation, (emberq_u64 *)word, value, expected, order,
                             emberq_amd_scope(scope));
}

EMBERQ_INLINE void emberq_raw_store_header(void *to, struct emberq_chunk header)
{
    *(struct emberq_chunk *)to = header;
}

EMBERQ_INLINE int emberq_raw_is_private(const void *address)
{
    return __builtin_amdgcn_is_private((const __attribute__((address_space(0))) void *)address);
}

/* Before LLVM 17, a ballot of a constant can be replaced by one from outside the branch. */
EMBERQ_INLINE emberq_u64 emberq_amd_active(void)
{
    int opaque = 1;

    __asm__ volatile("" : "+v"(opaque));
    return __ballot(opaque);
}
#define emberq_raw_active() emberq_amd_active()

EMBERQ_INLINE emberq_u64 emberq_raw_ballot(emberq_u64 lanes, int vote)
{
    return __ballot(vote) & lanes;
}

EMBERQ_INLINE emberq_u64 emberq_raw_shuffle(emberq_u64, emberq_u64 value, emberq_u32 lane)
{
    emberq_u32 low = __builtin_amdgcn_ds_bpermute(lane * 4, (emberq_u32)value);
    emberq_u32 high = __builtin_amdgcn_ds_bpermute(lane * 4, (emberq_u32)(value >> 32));

    return (emberq_u64)high << 32 | low;
}

/* This binds only the compiler: the counters that a later release waits for are the wave's. */
EMBERQ_INLINE void emberq_raw_sync(emberq_u64)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

EMBERQ_INLINE void emberq_raw_block_sync(void)
{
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
