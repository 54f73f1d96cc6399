/* A port's table of callbacks in a file that a host compiler builds. */
#ifndef EMBERQ_DETAIL_RUNTIME_HOST_PORT_H
#define EMBERQ_DETAIL_RUNTIME_HOST_PORT_H

/* It is called first, so it is the one to refuse. */
static inline const char *emberq_runtime_allocate(void *context, int device, size_t size,
                                                  uint64_t *address)
{
    const emberq_runtime *gpu = emberq_gpu_runtime();
    const char *failure = emberq_port_refusal(device);
    void *memory = NULL;

    if (!failure && gpu)
        return gpu->allocate(context, device, size, address);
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

static inline const char *emberq_runtime_download(void *context, uint64_t address, void *to,
                                                  size_t size)
{
    const emberq_runtime *gpu = emberq_gpu_runtime();

    if (gpu)
        return gpu->download(context, address, to, size);
    memcpy(to, (const void *)address, size);
    return NULL;
}

#endif
