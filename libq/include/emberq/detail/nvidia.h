/*
 * The calls of platform.h on NVIDIA GPUs. Lanes are scheduled independently and can part at any
 * instruction, so every wave operation names its lanes and waits for them. The atomics are PTX,
 * which spells the order and the scope into the instruction and needs no header.
 */
#ifndef EMBERQ_DETAIL_NVIDIA_H
#define EMBERQ_DETAIL_NVIDIA_H

#if __CUDA_ARCH__ < 700
#error "emberq needs the memory model of sm_70 or later: pass -arch=sm_70, or your GPU's own"
#endif

typedef emberq_u32 emberq_lanes;

#define EMBERQ_SHORTEST_PAUSE_NS 64U
#define EMBERQ_LONGEST_PAUSE_NS 32000U

/* clang-format off */
/* These read `order`, `scope` and `bytes` from the function around them. */
#define EMBERQ_PTX_SCOPED(head, tail, ...)                                                         \
    do {                                                                                           \
        if (scope == EMBERQ_SCOPE_BLOCK)                                                           \
            asm volatile(head ".cta" tail : __VA_ARGS__ : "memory");                               \
        else if (scope == EMBERQ_SCOPE_DEVICE)                                                     \
            asm volatile(head ".gpu" tail : __VA_ARGS__ : "memory");                               \
        else                                                                                       \
            asm volatile(head ".sys" tail : __VA_ARGS__ : "memory");                               \
    } while (0)
/* clang-format on */

#define EMBERQ_PTX_ORDERED(...)                                                                    \
    do {                                                                                           \
        if (order == EMBERQ_RELAXED)                                                               \
            EMBERQ_PTX_SCOPED("atom.relaxed", __VA_ARGS__);                                        \
        else if (order == EMBERQ_ACQUIRE)                                                          \
            EMBERQ_PTX_SCOPED("atom.acquire", __VA_ARGS__);                                        \
        else if (order == EMBERQ_RELEASE)                                                          \
            EMBERQ_PTX_SCOPED("atom.release", __VA_ARGS__);                                        \
        else                                                                                       \
            EMBERQ_PTX_SCOPED("atom.acq_rel", __VA_ARGS__);                                        \
    } while (0)

#define EMBERQ_PTX_MODIFY(name, operands)                                                          \
    do {                                                                                           \
        if (bytes == 4)                                                                            \
            EMBERQ_PTX_ORDERED(name "32 %0, [%1], " operands ";", "=r"(narrow)                     \
                               : "l"(word), "r"((emberq_u32)value), "r"((emberq_u32)expected));    \
        else                                                                                       \
            EMBERQ_PTX_ORDERED(name "64 %0, [%1], " operands ";", "=l"(wide)                       \
                               : "l"(word), "l"(value), "l"(expected));                            \
    } while (0)

/* A load or a store may move 32 bits to or from a 64-bit register. */
#define EMBERQ_PTX_ACCESS(head, operands, ...)                                                     \
    do {                                                                                           \
        if (bytes == 4)                                                                            \
            EMBERQ_PTX_SCOPED(head, ".u32 " operands, __VA_ARGS__);                                \
        else                                                                                       \
            EMBERQ_PTX_SCOPED(head, ".u64 " operands, __VA_ARGS__);                                \
    } while (0)

EMBERQ_INLINE void emberq_ptx_fence_if_sequential(int order, int scope)
{
    if (order == EMBERQ_SEQ_CST)
        EMBERQ_PTX_SCOPED("fence.sc", ";", :);
}

EMBERQ_INLINE void emberq_raw_fence(int order, int scope)
{
    emberq_ptx_fence_if_sequential(order, scope);
    if (order != EMBERQ_SEQ_CST)
        EMBERQ_PTX_SCOPED("fence.acq_rel", ";", :);
}

EMBERQ_INLINE emberq_u64 emberq_raw_load(const volatile void *word, int bytes, int order, int scope)
{
    emberq_u64 value;

    emberq_ptx_fence_if_sequential(order, scope);
    if (order == EMBERQ_RELAXED)
        EMBERQ_PTX_ACCESS("ld.relaxed", "%0, [%1];", "=l"(value) : "l"(word));
    else
        EMBERQ_PTX_ACCESS("ld.acquire", "%0, [%1];", "=l"(value) : "l"(word));
    return value;
}

EMBERQ_INLINE void emberq_raw_store(volatile void *word, int bytes, emberq_u64 value, int order,
                                    int scope)
{
    emberq_ptx_fence_if_sequential(order, scope);
    if (order == EMBERQ_RELAXED)
        EMBERQ_PTX_ACCESS("st.relaxed", "[%0], %1;", : "l"(word), "l"(value));
    else
        EMBERQ_PTX_ACCESS("st.release", "[%0], %1;", : "l"(word), "l"(value));
}

EMBERQ_INLINE emberq_u64 emberq_raw_modify(int operation, volatile void *word, int bytes,
                                           emberq_u64 value, emberq_u64 expected, int order,
                                           int scope)
{
    emberq_u32 narrow = 0;
    emberq_u64 wide = 0;

    emberq_ptx_fence_if_sequential(order, scope);
    switch (operation) {
    case EMBERQ_OP_EXCHANGE:
        EMBERQ_PTX_MODIFY(".exch.b", "%2");
        break;
    case EMBERQ_OP_ADD:
        EMBERQ_PTX_MODIFY(".add.u", "%2");
        break;
    case EMBERQ_OP_AND:
        EMBERQ_PTX_MODIFY(".and.b", "%2");
        break;
    case EMBERQ_OP_OR:
        EMBERQ_PTX_MODIFY(".or.b", "%2");
        break;
    case EMBERQ_OP_XOR:
        EMBERQ_PTX_MODIFY(".xor.b", "%2");
        break;
    case EMBERQ_OP_MAX:
        EMBERQ_PTX_MODIFY(".max.u", "%2");
        break;
    case EMBERQ_OP_MIN:
        EMBERQ_PTX_MODIFY(".min.u", "%2");
        break;
    case EMBERQ_OP_MAX_SIGNED:
        EMBERQ_PTX_MODIFY(".max.s", "%2");
        break;
    case EMBERQ_OP_MIN_SIGNED:
        EMBERQ_PTX_MODIFY(".min.s", "%2");
        break;
    default:
        EMBERQ_PTX_MODIFY(".cas.b", "%3, %2");
    }
    return narrow | wide;
}

/* A 64-bit atomic on an address that could be in shared memory brings twenty instructions more. */
#define EMBERQ_PTX_UPDATE(name, operands)                                                          \
    asm volatile("atom.global.gpu." name "64 %0, [%1], " operands ";"                              \
                 : "=l"(old)                                                                       \
                 : "l"(__cvta_generic_to_global(word)), "l"(value), "l"(expected)                  \
                 : "memory")

/* Only a maximum can release, and none acquires. */
EMBERQ_INLINE emberq_u64 emberq_raw_update(int operation, void *word, emberq_u64 value,
                                           emberq_u64 expected, int order)
{
    emberq_u64 old;

    if (operation == EMBERQ_OP_ADD)
        EMBERQ_PTX_UPDATE("relaxed.add.u", "%2");
    else if (operation == EMBERQ_OP_CAS)
        EMBERQ_PTX_UPDATE("relaxed.cas.b", "%3, %2");
    else if (order == EMBERQ_RELAXED)
        EMBERQ_PTX_UPDATE("relaxed.max.u", "%2");
    else
        EMBERQ_PTX_UPDATE("release.max.u", "%2");
    return old;
}

EMBERQ_INLINE void emberq_raw_poll_chunk(struct emberq_chunk *to, const void *from)
{
    asm volatile("ld.relaxed.sys.v2.u64 {%0, %1}, [%2];"
                 : "=l"(to->low), "=l"(to->high)
                 : "l"(from)
                 : "memory");
}

/*
 * The assembler takes every load for a short one, and may use one result before it issues the next
 * load. It moves nothing across a profiler event, and with this mask none is raised.
 */
EMBERQ_INLINE void emberq_raw_arrive(void)
{
    asm volatile("pmevent.mask 0;" : : : "memory");
}

/* A fence that only acquires takes no trip, but needs sm_90 and CUDA 12.8. */
EMBERQ_INLINE void emberq_raw_acquire(const emberq_u64 *word)
{
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
    (void)word;
    asm volatile("fence.acquire.sys;" : : : "memory");
#else
    emberq_raw_load(word, 8, EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM);
#endif
}

EMBERQ_INLINE int emberq_raw_is_private(const void *address)
{
    return __isLocal(address);
}

#define emberq_raw_active() ((emberq_u64)__activemask())

EMBERQ_INLINE emberq_lanes emberq_raw_ballot(emberq_lanes lanes, int vote)
{
    return __ballot_sync(lanes, vote) & lanes;
}

EMBERQ_INLINE emberq_lanes emberq_raw_match(emberq_lanes lanes, emberq_u64 key)
{
    return __match_any_sync(lanes, (unsigned long long)key);
}

EMBERQ_INLINE emberq_u32 emberq_raw_shuffle32(emberq_lanes lanes, emberq_u32 value, emberq_u32 lane)
{
    return __shfl_sync(lanes, value, (int)lane);
}

EMBERQ_INLINE emberq_u64 emberq_raw_shuffle(emberq_lanes lanes, emberq_u64 value, emberq_u32 lane)
{
    return __shfl_sync(lanes, (unsigned long long)value, (int)lane);
}

/* Votes and shuffles order no memory. This does, and a later release by one lane covers all. */
EMBERQ_INLINE void emberq_raw_sync(emberq_lanes lanes)
{
    asm volatile("bar.warp.sync %0;" : : "r"(lanes) : "memory");
}

EMBERQ_INLINE void emberq_raw_block_flush(void)
{
    __syncthreads();
}

EMBERQ_INLINE struct emberq_place emberq_raw_place(void)
{
    emberq_u32 lane;

    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return {lane, 32, threadIdx.x, blockDim.x, blockIdx.x, gridDim.x};
}

/*
 * Adds a 0 that the assembler cannot see through. An address that it knows to be the same in all
 * lanes is rebuilt for each access, and atomics on it get code that sums over the wave.
 */
EMBERQ_INLINE emberq_u64 emberq_raw_per_lane(emberq_u64 address)
{
    return address + emberq_raw_place().lane / 64;
}

EMBERQ_INLINE emberq_u32 emberq_raw_count(emberq_lanes lanes)
{
    return __popc(lanes);
}

EMBERQ_INLINE emberq_u32 emberq_raw_highest(emberq_lanes lanes)
{
    emberq_u32 lane;

    asm("bfind.u32 %0, %1;" : "=r"(lane) : "r"(lanes));
    return lane;
}

EMBERQ_INLINE emberq_u64 emberq_raw_clock(void)
{
    emberq_u64 now;

    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

EMBERQ_INLINE void emberq_raw_sleep(emberq_u32 nanoseconds)
{
    __nanosleep(nanoseconds);
}

#endif
