/*
 * Which back end a file that a host compiler builds is working for. Such a file may be the main()
 * of a CUDA program, whose kernels cannot use the heap. So a port is for the kernels of the file
 * that opens it, and if that has none, for the program's. Where that is no answer, it is refused.
 */
#ifndef EMBERQ_DETAIL_RUNTIME_CHOICE_H
#define EMBERQ_DETAIL_RUNTIME_CHOICE_H

#include <emberq/detail/runtime_refusal.h>

/* Whether this file has a kernel for the host back end, and whether any file of the program has. */
static char emberq_file_has_kernels;
EMBERQ_API extern char emberq_private_has_host_kernels;
/* NOLINTNEXTLINE(misc-definitions-in-headers) */
__attribute__((weak)) char emberq_private_has_host_kernels;

/* NULL for the host back end. */
static inline const emberq_runtime *emberq_gpu_runtime(void)
{
    if (emberq_file_has_kernels)
        return NULL;
    if (emberq_private_hip_runtime)
        return emberq_private_hip_runtime();
    return emberq_private_cuda_runtime ? emberq_private_cuda_runtime() : NULL;
}

/* The sign of kernels that the linker never saw: compiled at run time, or in a plug-in. */
static inline int emberq_gpu_library_is_loaded(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[4352];
    int found = 0;

    if (!maps)
        return 0;
    while (!found && fgets(line, sizeof line, maps))
        found = strstr(line, "/libamdhip64") || strstr(line, "/libcudart") ||
                strstr(line, "/libcuda.so");
    fclose(maps);
    return found;
}

static inline const char *emberq_port_refusal(int device)
{
    int kinds = emberq_private_has_host_kernels + !!emberq_private_hip_runtime +
                !!emberq_private_cuda_runtime;

    if (kinds > 1 && !emberq_file_has_kernels)
        return EMBERQ_REFUSAL "the program has kernels for several back ends; open each port in a "
                              "file that has its kernel";
    if (kinds == 0 && emberq_gpu_library_is_loaded())
        return EMBERQ_REFUSAL "the program uses a GPU's runtime, but no file that hipcc or nvcc "
                              "built with <emberq/gpu.h> is linked to it; open the port in such a "
                              "file";
    if (device > 0 && !emberq_gpu_runtime())
        return EMBERQ_REFUSAL "the host back end has only device 0; use that, or build with hipcc "
                              "or nvcc";
    return NULL;
}

/* The heap's addresses are of no use to a program whose kernels all run on a GPU. */
static inline const char *emberq_heap_refusal(void)
{
    if (emberq_private_has_host_kernels ||
        !(emberq_private_hip_runtime || emberq_private_cuda_runtime))
        return NULL;
    return "this file is built for the host back end, and the program's kernels for a GPU; build "
           "it with hipcc or nvcc too";
}

#endif
