/*
 * A port's table of callbacks in a file that a host compiler builds. Such a file may be the main()
 * of a CUDA program, whose kernels cannot use the heap. So a port is for the kernels of the file
 * that opens it, and if that has none, for the program's. Where that is no answer, it is refused.
 */
#ifndef EMBERQ_DETAIL_RUNTIME_HOST_PORT_H
#define EMBERQ_DETAIL_RUNTIME_HOST_PORT_H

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

static inline const char *emberq_runtime_doubt(void)
{
    int kinds = emberq_private_has_host_kernels + !!emberq_private_hip_runtime +
                !!emberq_private_cuda_runtime;

    if (kinds > 1 && !emberq_file_has_kernels)
        return "the program has kernels for several back ends, so open each port in a file that "
               "has its kernel";
    if (kinds == 0 && emberq_gpu_library_is_loaded())
        return "the program uses a GPU's runtime, but no file that hipcc or nvcc built with "
               "<emberq/gpu.h> is linked to it, so open the port in such a file";
    return NULL;
}

/* It is called first, so it is the one to refuse. */
static inline const char *emberq_runtime_allocate(void *context, int device, size_t size,
                                                  uint64_t *address)
{
    const emberq_runtime *gpu = emberq_gpu_runtime();
    const char *failure = emberq_runtime_doubt();
    void *memory = NULL;

    if (!failure && gpu)
        return gpu->allocate(context, device, size, address);
    if (!failure && device >= 0)
        failure = emberq_device_select(device);
    if (!failure)
        failure = emberq_device_allocate(&memory, size);
    *address = (uint64_t)memory;
    return failure;
}

static inline void emberq_runtime_release(void *context, uint64_t address)
{
    const emberq_runtime *gpu = emberq_gpu_runtime();

    if (gpu)
        gpu->release(context, address);
    else
        emberq_device_free((void *)address);
}

static inline const char *emberq_runtime_map(void *context, int device, void *memory, size_t size,
                                             uint64_t *address)
{
    const emberq_runtime *gpu = emberq_gpu_runtime();

    if (gpu)
        return gpu->map(context, device, memory, size, address);
    *address = (uint64_t)memory;
    return emberq_host_map(memory, size);
}

static inline void emberq_runtime_unmap(void *context, void *memory)
{
    const emberq_runtime *gpu = emberq_gpu_runtime();

    if (gpu)
        gpu->unmap(context, memory);
    else
        emberq_device_unmap(memory);
}

#endif
