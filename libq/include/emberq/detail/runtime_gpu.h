/* The calls of runtime.h on HIP and on CUDA, whose runtimes differ here only in their names. */
#ifndef EMBERQ_DETAIL_RUNTIME_GPU_H
#define EMBERQ_DETAIL_RUNTIME_GPU_H

#ifdef __HIP__
#define EMBERQ_VENDOR(name) hip##name
typedef hipDeviceProp_t emberq_vendor_properties;
#else
#include <cuda_runtime.h>
#define EMBERQ_VENDOR(name) cuda##name
typedef cudaDeviceProp emberq_vendor_properties;
#endif

typedef EMBERQ_VENDOR(Stream_t) emberq_stream;

#define EMBERQ_KERNEL(name, type, parameter) __global__ void name(type parameter)
#define EMBERQ_LOAD(kernel) emberq_vendor_load((const void *)(kernel))
#define EMBERQ_LAUNCH(stream, kernel, blocks, threads, argument)                                   \
    emberq_vendor_launch(stream, kernel, blocks, threads, argument)

/* It also clears the runtime's last error, which the program's own checks would trip over. */
static inline const char *emberq_vendor_failure(EMBERQ_VENDOR(Error_t) error)
{
    if (error == EMBERQ_VENDOR(Success))
        return NULL;
    (void)EMBERQ_VENDOR(GetLastError)();
    return EMBERQ_VENDOR(GetErrorString)(error);
}

#define EMBERQ_VENDOR_CALL(name, ...) emberq_vendor_failure(EMBERQ_VENDOR(name)(__VA_ARGS__))

static inline const char *emberq_vendor_load(const void *kernel)
{
    EMBERQ_VENDOR(FuncAttributes) attributes;

    return EMBERQ_VENDOR_CALL(FuncGetAttributes, &attributes, kernel);
}

template <class Argument>
static inline const char *emberq_vendor_launch(emberq_stream stream, void (*kernel)(Argument),
                                               emberq_u32 blocks, emberq_u32 threads,
                                               const Argument *argument)
{
    void *arguments[] = {(void *)argument};

    return EMBERQ_VENDOR_CALL(LaunchKernel, (const void *)kernel, dim3(blocks), dim3(threads),
                              arguments, 0, stream);
}

static inline const char *emberq_device_current(int *device)
{
    int count = 0;
    const char *failure = EMBERQ_VENDOR_CALL(GetDeviceCount, &count);

    /* Counting first gives the better description where there is no device. */
    return failure ? failure : EMBERQ_VENDOR_CALL(GetDevice, device);
}

static inline const char *emberq_device_select(int device)
{
    return EMBERQ_VENDOR_CALL(SetDevice, device);
}

static inline const char *emberq_device_describe(emberq_device_info *info)
{
    static thread_local char text[200];
    emberq_vendor_properties properties;
    int device = 0;
    const char *failure = emberq_device_current(&device);

    if (failure || (failure = EMBERQ_VENDOR_CALL(GetDeviceProperties, &properties, device))) {
        snprintf(text, sizeof text,
                 "no usable GPU (%s); check the driver, or build with cc for the host back end",
                 failure);
        return text;
    }
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    info->is_gpu = 1;
    info->wave_width = (emberq_u32)properties.warpSize;
    info->resident_threads = (emberq_u32)properties.multiProcessorCount * 256;
    return NULL;
}

static inline const char *emberq_stream_create(emberq_stream *stream)
{
    return EMBERQ_VENDOR_CALL(StreamCreateWithFlags, stream, EMBERQ_VENDOR(StreamNonBlocking));
}

static inline const char *emberq_stream_wait(emberq_stream stream)
{
    return EMBERQ_VENDOR_CALL(StreamSynchronize, stream);
}

static inline void emberq_stream_destroy(emberq_stream stream)
{
    emberq_stream_wait(stream);
    EMBERQ_VENDOR_CALL(StreamDestroy, stream);
}

static inline const char *emberq_stream_copy(emberq_stream stream, void *to, const void *from,
                                             size_t size)
{
    const char *failure =
        EMBERQ_VENDOR_CALL(MemcpyAsync, to, from, size, EMBERQ_VENDOR(MemcpyDefault), stream);

    return failure ? failure : emberq_stream_wait(stream);
}

static inline void emberq_device_free(void *memory)
{
    EMBERQ_VENDOR_CALL(Free, memory);
}

/* ROCm makes a copy of up to 16 KiB with a kernel, which would wait for a GPU that is full. */
static inline size_t emberq_vendor_padded(size_t size)
{
    const size_t smallest = 32 << 10;

    return size < smallest ? smallest : size;
}

/*
 * Copies a whole allocation to `host`, or zeros to it if that is NULL, since a memset can be a
 * kernel too. It waits for no running kernel.
 */
static inline const char *emberq_vendor_transfer(void *memory, void *host, size_t size)
{
    emberq_stream stream;
    size_t padded = emberq_vendor_padded(size);
    void *buffer = calloc(1, padded);
    const char *failure = buffer ? emberq_stream_create(&stream) : "out of host memory";

    if (!failure) {
        failure = host ? emberq_stream_copy(stream, buffer, memory, padded)
                       : emberq_stream_copy(stream, memory, buffer, padded);
        emberq_stream_destroy(stream);
    }
    if (!failure && host)
        memcpy(host, buffer, size);
    free(buffer);
    return failure;
}

static inline const char *emberq_device_allocate(void **memory, size_t size)
{
    const char *failure = EMBERQ_VENDOR_CALL(Malloc, memory, emberq_vendor_padded(size));

    if (!failure && (failure = emberq_vendor_transfer(*memory, NULL, size)))
        emberq_device_free(*memory);
    if (failure)
        *memory = NULL;
    return failure;
}

static inline void emberq_device_unmap(void *memory)
{
    EMBERQ_VENDOR_CALL(HostUnregister, memory);
}

static inline const char *emberq_device_map(void **address, void *memory, size_t size)
{
    unsigned flags = EMBERQ_VENDOR(HostRegisterMapped) | EMBERQ_VENDOR(HostRegisterPortable);
    const char *failure = EMBERQ_VENDOR_CALL(HostRegister, memory, size, flags);

    if (!failure && (failure = EMBERQ_VENDOR_CALL(HostGetDevicePointer, address, memory, 0)))
        emberq_device_unmap(memory);
    return failure;
}

#endif
