/*
 * Enough of a GPU runtime to write one C source for HIP, CUDA and the host back end, and the table
 * through which libemberq reaches it. Calls that can fail return NULL, or a description of the
 * failure. docs/kernels.md is the reference.
 */
#ifndef EMBERQ_DETAIL_RUNTIME_H
#define EMBERQ_DETAIL_RUNTIME_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <emberq/detail/platform.h>
#include <emberq/port.h>

typedef struct emberq_device_info {
    char name[256];
    int is_gpu;
    emberq_u32 wave_width;
    emberq_u32 resident_threads; /* a grid this large runs all at once, in blocks of up to 256 */
} emberq_device_info;

/* Not libemberq's: any of the program's files may define it, or none. */
#define EMBERQ_PROGRAM_WIDE __attribute__((weak, visibility("default")))

/*
 * Every file that a GPU compiler builds defines its vendor's, and the linker keeps one. That is how
 * a file that a host compiler builds finds the program's GPU runtime, in a shared library too.
 */
#ifdef __cplusplus
extern "C" {
#endif
EMBERQ_PROGRAM_WIDE const emberq_runtime *emberq_private_hip_runtime(void);
EMBERQ_PROGRAM_WIDE const emberq_runtime *emberq_private_cuda_runtime(void);
#ifdef __cplusplus
}
#endif

/* The second of each pair has emberq_runtime_allocate() and the rest of a port's table. */
#ifdef EMBERQ_GPU_COMPILER
#include <emberq/detail/runtime_gpu.h>
#include <emberq/detail/runtime_gpu_port.h>
#else
#include <emberq/detail/runtime_host.h>
#include <emberq/detail/runtime_host_port.h>
#endif

static inline const emberq_runtime *emberq_runtime_table(void)
{
    static const emberq_runtime runtime = {
        sizeof(emberq_runtime),  EMBERQ_LAYOUT_VERSION,   NULL,
        emberq_runtime_allocate, emberq_runtime_release,  emberq_runtime_map,
        emberq_runtime_unmap,    emberq_runtime_download,
    };

    return &runtime;
}

#ifdef EMBERQ_GPU_COMPILER
#ifdef __HIP__
const emberq_runtime *emberq_private_hip_runtime(void)
#else
const emberq_runtime *emberq_private_cuda_runtime(void)
#endif
{
    return emberq_runtime_table();
}
#endif

#endif
