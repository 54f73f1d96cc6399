/*
 * A fence on a CPU. ThreadSanitizer knows none, so under it a fence is also described as pairing
 * with every other fence, and with every atomic that acquires or releases. That can hide a race in
 * a program that has fences, and changes nothing for one that has none.
 */
#ifndef EMBERQ_DETAIL_HOST_FENCE_H
#define EMBERQ_DETAIL_HOST_FENCE_H

#include <emberq/detail/base.h>

#ifdef EMBERQ_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>

/* Only their addresses matter. They are weak, so that a program's files share them. */
__attribute__((weak, visibility("default"))) emberq_u64 emberq_released_by_fences;
__attribute__((weak, visibility("default"))) emberq_u64 emberq_released_by_atomics;

EMBERQ_INLINE void emberq_host_before_write(int order)
{
    if (order != EMBERQ_RELAXED && order != EMBERQ_ACQUIRE)
        __tsan_release(&emberq_released_by_atomics);
}

EMBERQ_INLINE void emberq_host_after_read(int order)
{
    if (order != EMBERQ_RELAXED && order != EMBERQ_RELEASE)
        __tsan_acquire(&emberq_released_by_fences);
}

EMBERQ_INLINE void emberq_raw_fence(int order, int scope)
{
    (void)scope;
    __sync_synchronize(); /* gcc warns of __atomic_thread_fence() here */
    if (order != EMBERQ_RELEASE) {
        __tsan_acquire(&emberq_released_by_fences);
        __tsan_acquire(&emberq_released_by_atomics);
    }
    if (order != EMBERQ_ACQUIRE)
        __tsan_release(&emberq_released_by_fences);
}
#else
#define emberq_host_before_write(order) ((void)0)
#define emberq_host_after_read(order) ((void)0)

EMBERQ_INLINE void emberq_raw_fence(int order, int scope)
{
    (void)scope;
    __atomic_thread_fence(order);
}
#endif

#endif
