/*
 * The shim between emberq's device code and the three places where it runs. Each of amd.h, nvidia.h
 * and host.h defines the same emberq_raw_*() calls, and nothing built on them knows a vendor. A GPU
 * compiler gets host.h in its host pass, so every call also works on an ordinary thread.
 *
 *   load, store, modify      one atomic access of 4 or 8 bytes, with an order and a scope
 *   update                   a device-scope modify of 8 bytes that are known to be in global memory
 *   fence                    a fence of any order but relaxed, with a scope
 *   acquire                  makes an earlier relaxed load of a host word count as an acquire
 *   store_chunk              16 aligned bytes, which a later release publishes
 *   is_private               whether an address means something to this lane only
 *   active                   the lanes that are here together
 *   ballot, match,           operations that all the lanes of a mask must reach. Lanes whose masks
 *   shuffle, sync            do not overlap may be in them at the same time
 *   part                     says which lanes leave a pop with a result; see the strict mode
 *   alike                    those of the lanes at a call whose values have the same size
 *   block_sync, block_share  the block's barrier, and one that hands on its first thread's value
 *   block_flush              a barrier after which one thread's release covers the block's stores
 *   place, block_place       where a thread is in a grid of one dimension, and in a block of any
 *   count, highest           the bits of a mask
 *   clock, sleep             in nanoseconds; the clock is stuck at 0 where there is none
 */
#ifndef EMBERQ_DETAIL_PLATFORM_H
#define EMBERQ_DETAIL_PLATFORM_H

#include <emberq/detail/base.h>

#if defined(__CUDACC_RTC__) || defined(__HIPCC_RTC__)
#define EMBERQ_DEVICE_ONLY 1 /* a run-time compiler: no host code, and no system header */
#ifndef EAGAIN
#define EAGAIN 11
#define EINVAL 22
#define ENOSPC 28
#define EPIPE 32
#define EIDRM 43
#define EPROTO 71
#define EBADMSG 74
#define EMSGSIZE 90
#define EPROTOTYPE 91
#define ECONNABORTED 103
#define ETIMEDOUT 110
#define ECANCELED 125
#endif
#else
#include <emberq/detail/backend.h>
#include <errno.h>
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#endif

#if defined(__HIP__) || defined(__CUDACC__)
#define EMBERQ_GPU_COMPILER 1
#define EMBERQ_DEVICE_FN static __host__ __device__ inline
#else
#define EMBERQ_DEVICE_FN static inline
#endif

#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
#define EMBERQ_GPU_PASS 1
#endif

/*
 * For calls whose orders, scopes and sizes should fold to constants. Nothing folds in a debug
 * build, where each inlined copy would bring all its cases and a frame of its own.
 */
#if defined(__CUDACC_DEBUG__) || (!defined(__CUDACC__) && !defined(__OPTIMIZE__))
#define EMBERQ_INLINE EMBERQ_DEVICE_FN
#elif defined(__CUDACC_RTC__)
#define EMBERQ_INLINE static __device__ __forceinline__
#else
#define EMBERQ_INLINE EMBERQ_DEVICE_FN __attribute__((always_inline))
#endif

/* An array stays in registers only if its loops are unrolled. Other loops are kept small. */
#ifdef EMBERQ_GPU_PASS
#define EMBERQ_UNROLL _Pragma("unroll")
#define EMBERQ_NO_UNROLL _Pragma("unroll 1")
#else
#define EMBERQ_UNROLL
#define EMBERQ_NO_UNROLL
#endif

/* Each FOR_EACH loop has a name of its own, so that an inner one shadows nothing. */
#define EMBERQ_EACH_PASTE(number) emberq_each_##number
#define EMBERQ_EACH_NAME(number) EMBERQ_EACH_PASTE(number)

/* For types through which the bytes of any message are read and written. */
#ifdef __CUDACC__
#define EMBERQ_OVERLAY(alignment) __align__(alignment)
#else
#define EMBERQ_OVERLAY(alignment) __attribute__((may_alias, aligned(alignment)))
#endif

/* Names a guard of docs/model.md. A test redefines it, to show what goes wrong without each. */
#define EMBERQ_GUARD(name) 1

/*
 * Memory orders, with C11's meanings and the values of the compilers' __ATOMIC_* names. Where
 * emberq acquires or releases, a label in brackets names the pair in docs/design.md.
 */
#define EMBERQ_RELAXED 0
#define EMBERQ_ACQUIRE 2
#define EMBERQ_RELEASE 3
#define EMBERQ_ACQ_REL 4
#define EMBERQ_SEQ_CST 5

/* Scopes: with whom an access is atomic and ordered. */
#define EMBERQ_SCOPE_BLOCK 0
#define EMBERQ_SCOPE_DEVICE 1
#define EMBERQ_SCOPE_SYSTEM 2

enum emberq_operation {
    EMBERQ_OP_EXCHANGE,
    EMBERQ_OP_CAS,
    EMBERQ_OP_ADD,
    EMBERQ_OP_AND,
    EMBERQ_OP_OR,
    EMBERQ_OP_XOR,
    EMBERQ_OP_MAX,
    EMBERQ_OP_MIN,
    EMBERQ_OP_MAX_SIGNED,
    EMBERQ_OP_MIN_SIGNED
};

struct emberq_place {
    emberq_u32 lane, width;     /* in the wave */
    emberq_u32 thread, threads; /* in the block */
    emberq_u32 block, blocks;   /* in the grid */
};

struct emberq_block_place {
    emberq_u32 thread, threads;
};

struct EMBERQ_OVERLAY(16) emberq_chunk {
    emberq_u64 low, high;
};

struct EMBERQ_OVERLAY(8) emberq_word {
    emberq_u64 bits;
};

struct EMBERQ_OVERLAY(4) emberq_half_word {
    emberq_u32 bits;
};

/* A compare-and-swap that fails stores nothing, so it has no release half. */
#define EMBERQ_FAILURE_ORDER(order)                                                                \
    ((order) == EMBERQ_RELEASE   ? EMBERQ_RELAXED                                                  \
     : (order) == EMBERQ_ACQ_REL ? EMBERQ_ACQUIRE                                                  \
                                 : (order))

#ifdef EMBERQ_GPU_PASS
EMBERQ_INLINE struct emberq_block_place emberq_raw_block_place(void)
{
    return {(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x,
            blockDim.x * blockDim.y * blockDim.z};
}

EMBERQ_INLINE void emberq_raw_block_sync(void)
{
    __syncthreads();
}

/* The first barrier keeps this call's value from a thread that has yet to read the last one's. */
EMBERQ_INLINE emberq_u64 emberq_raw_block_share(emberq_u64 value)
{
    __shared__ emberq_u64 shared;

    __syncthreads();
    if (emberq_raw_block_place().thread == 0)
        shared = value;
    __syncthreads();
    return shared;
}

EMBERQ_INLINE void emberq_raw_store_chunk(void *to, struct emberq_chunk chunk)
{
    *(struct emberq_chunk *)to = chunk;
}

#define emberq_raw_part(lanes, served) ((void)0)
#define emberq_raw_alike(lanes, size) (lanes)
#endif

#if defined(__HIP_DEVICE_COMPILE__)
#include <emberq/detail/amd.h>
#elif defined(__CUDA_ARCH__)
#include <emberq/detail/nvidia.h>
#else
#include <emberq/detail/host.h>
#endif

/* A relaxed system-scope load, whose result must not be used before emberq_raw_arrive(). */
EMBERQ_INLINE void emberq_raw_poll(emberq_u64 *to, const void *from)
{
    *to = emberq_raw_load(from, 8, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
}

EMBERQ_INLINE void emberq_raw_poll32(emberq_u32 *to, const void *from)
{
    *to = (emberq_u32)emberq_raw_load(from, 4, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
}

/* NVIDIA has ways of its own for these four. */
#ifndef __CUDA_ARCH__
#define emberq_raw_per_lane(address) (address)

EMBERQ_INLINE emberq_u64 emberq_raw_update(int operation, void *word, emberq_u64 value,
                                           emberq_u64 expected, int order)
{
    return emberq_raw_modify(operation, word, 8, value, expected, order, EMBERQ_SCOPE_DEVICE);
}

/* Polls two words, with no order between them. */
EMBERQ_INLINE void emberq_raw_poll_chunk(struct emberq_chunk *to, const void *from)
{
    to->low = emberq_raw_load(from, 8, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
    to->high =
        emberq_raw_load((const emberq_u64 *)from + 1, 8, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
}

/*
 * Ends a batch of polls and fetches, which cross the bus together because none depends on another.
 * `make gpu-cost` counts trips by it, and withholds the results until then.
 */
EMBERQ_INLINE void emberq_raw_arrive(void)
{
}
#endif

/* An ordinary load of 1 or 8 aligned bytes of a message. */
EMBERQ_INLINE emberq_u64 emberq_raw_read(const unsigned char *from, int bytes)
{
    return bytes == 8 ? ((const struct emberq_word *)from)->bits : *from;
}

/* The same for 16. Like a poll's, its result must not be used before emberq_raw_arrive(). */
EMBERQ_INLINE void emberq_raw_fetch(struct emberq_chunk *to, const void *from)
{
    *to = *(const struct emberq_chunk *)from;
}

/*
 * Makes this the first use of a polled value. An AMD compiler puts a wait among a batch's loads if
 * it can use one earlier, or if one from the last round may never have been used.
 */
#ifdef __HIP_DEVICE_COMPILE__
#define EMBERQ_PIN(value) __asm__ volatile("" : "+v"(value))
#define EMBERQ_PIN_CHUNK(chunk) __asm__ volatile("" : "+v"((chunk).low), "+v"((chunk).high))
#else
#define EMBERQ_PIN(value) ((void)0)
#define EMBERQ_PIN_CHUNK(chunk) ((void)0)
#endif

/* The size of `*word`. It does not compile unless that is an integer of 4 or 8 bytes. */
#define EMBERQ_WORD_SIZE(word)                                                                     \
    ((int)sizeof(                                                                                  \
        char[sizeof(*(word) | 0) == sizeof *(word) && sizeof *(word) <= 8 ? (int)sizeof *(word)    \
                                                                          : -1]))

/* Gives `value` the type of `*word`, in a way that draws no warning when it goes unused. */
#ifdef __cplusplus
template <class Word> EMBERQ_INLINE Word emberq_typed(const volatile Word *, emberq_u64 value)
{
    return (Word)value;
}
#define EMBERQ_TYPED(word, value) emberq_typed(true ? nullptr : (word), value)
#else
#define EMBERQ_TYPED(word, value) __extension__({ (__typeof__(*(word) | 0))(value); })
#endif

#endif
