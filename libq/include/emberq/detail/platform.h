/*
 * The shim between emberq's device code and the three places where it runs. Each of amd.h, nvidia.h
 * and host.h defines the same emberq_raw_*() calls, and nothing built on them knows a vendor. A GPU
 * compiler gets host.h in its host pass, so every call also works on an ordinary thread.
 *
 *   load, store, modify      one atomic access of 4 or 8 bytes, with an order and a scope
 *   store_header             two words that need no order between them, aligned to 16
 *   is_private               whether an address means something to this lane only
 *   active                   the lanes that are here together
 *   ballot, shuffle, sync    operations that all the lanes of a mask must reach
 *   block_sync, place        the block's barrier, and where a thread is in its grid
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
#define EPIPE 32
#define EIDRM 43
#define EPROTO 71
#define EBADMSG 74
#define EMSGSIZE 90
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

/* For calls whose orders, scopes and sizes must fold to constants. */
#ifdef __CUDACC_RTC__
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

/* For types through which the bytes of any message are read and written. */
#ifdef __CUDACC__
#define EMBERQ_OVERLAY(alignment) __align__(alignment)
#else
#define EMBERQ_OVERLAY(alignment) __attribute__((may_alias, aligned(alignment)))
#endif

/* Memory orders, with C11's meanings and the values of the compilers' __ATOMIC_* names. */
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
    EMBERQ_OP_MAX
};

struct emberq_place {
    emberq_u32 lane, width;     /* in the wave */
    emberq_u32 thread, threads; /* in the block */
    emberq_u32 block, blocks;   /* in the grid */
};

struct EMBERQ_OVERLAY(16) emberq_chunk {
    emberq_u64 low, high;
};

/* A compare-and-swap that fails stores nothing, so it has no release half. */
#define EMBERQ_FAILURE_ORDER(order)                                                                \
    ((order) == EMBERQ_RELEASE   ? EMBERQ_RELAXED                                                  \
     : (order) == EMBERQ_ACQ_REL ? EMBERQ_ACQUIRE                                                  \
                                 : (order))

#if defined(__HIP_DEVICE_COMPILE__)
#include <emberq/detail/amd.h>
#elif defined(__CUDA_ARCH__)
#include <emberq/detail/nvidia.h>
#else
#include <emberq/detail/host.h>
#endif

/* The size of `*word`. It does not compile unless that is 4 or 8. */
#define EMBERQ_WORD_SIZE(word)                                                                     \
    ((int)sizeof(char[sizeof *(word) == 4 || sizeof *(word) == 8 ? (int)sizeof *(word) : -1]))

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
