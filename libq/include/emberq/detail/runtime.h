/*
 * Enough of a GPU runtime to write one C source for HIP, CUDA and the host back end, and the table
 * through which libemberq reaches it. Calls that can fail return NULL, or a description of the
 * failure. docs/kernels.md is the reference.
 */
#ifndef EMBERQ_DETAIL_RUNTIME_H
#define EMBERQ_DETAIL_RUNTIME_H

#include <stdio.h>
#include <stdlib.h>

#include <emberq/detail/platform.h>
#include <emberq/port.h>

typedef struct emberq_device_info {
    char name[256];
    int is_gpu;
    emberq_u32 wave_width;
    emberq_u32 resident_threads; /* a grid this large runs all at once, in blocks of up to 256 */
} emberq_device_info;

#ifdef EMBERQ_GPU_COMPILER
#include <emberq/detail/runtime_gpu.h>
#else
#include <emberq/detail/runtime_host.h>
#endif

/* Maps `host`, or allocates if that is NULL, with `device` current for the time being. */
static inline const char *emberq_runtime_obtain(int device, void *host, size_t size,
                                                uint64_t *address)
{
    void *memory = NULL;
    int previous = 0;
    const char *failure = emberq_device_current(&previous);
    int elsewhere = device >= 0 && device != previous;

    if (failure || (elsewhere && (failure = emberq_device_select(device))))
        return failure;
    failure = host ? emberq_device_map(&memory, host, size) : emberq_device_allocate(&memory, size);
    if (elsewhere)
        emberq_device_select(previous);
    *address = (uint64_t)memory;
    return failure;
}

static inline const char *emberq_runtime_allocate(void *context, int device, size_t size,
                                                  uint64_t *address)
{
    (void)context;
    return emberq_runtime_obtain(device, NULL, size, address);
}

static inline void emberq_runtime_release(void *context, uint64_t address)
{
    (void)context;
    emberq_device_free((void *)address);
}

static inline const char *emberq_runtime_map(void *context, int device, void *memory, size_t size,
                                             uint64_t *address)
{
    (void)context;
    return emberq_runtime_obtain(device, memory, size, address);
}

static inline void emberq_runtime_unmap(void *context, void *memory)
{
    (void)context;
    emberq_device_unmap(memory);
}

#endif
