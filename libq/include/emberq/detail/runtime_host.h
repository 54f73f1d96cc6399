/* The calls of runtime.h on the host back end, which is one device whose memory is the heap. */
#ifndef EMBERQ_DETAIL_RUNTIME_HOST_H
#define EMBERQ_DETAIL_RUNTIME_HOST_H

#include <emberq/detail/runtime_choice.h>

typedef struct emberq_host_stream *emberq_stream;

#define EMBERQ_KERNEL(name, type, parameter)                                                       \
    typedef type name##_argument;                                                                  \
    __attribute__((constructor(101))) static void name##_announce(void)                            \
    {                                                                                              \
        emberq_file_has_kernels = emberq_private_has_host_kernels = 1;                             \
    }                                                                                              \
    static void name(name##_argument parameter);                                                   \
    static inline void name##_entry(const void *argument)                                          \
    {                                                                                              \
        name(*(const name##_argument *)argument);                                                  \
    }                                                                                              \
    static void name(name##_argument parameter)

#define EMBERQ_LOAD(kernel) emberq_device_select(((void)kernel##_entry, 0))

/* The conditional has the compiler check the argument's type. */
#define EMBERQ_LAUNCH(stream, kernel, blocks, threads, argument)                                   \
    emberq_host_launch(stream, kernel##_entry, blocks, threads,                                    \
                       1 ? (argument) : (const kernel##_argument *)NULL,                           \
                       sizeof(kernel##_argument))

static inline const char *emberq_device_current(int *device)
{
    *device = 0;
    return NULL;
}

static inline const char *emberq_device_select(int device)
{
    return device == 0 ? NULL : "the host back end has only device 0";
}

static inline const char *emberq_device_describe(emberq_device_info *info)
{
    emberq_u32 waves = 0;
    const char *failure = emberq_host_describe(&info->wave_width, &waves);

    if (failure)
        return failure;
    snprintf(info->name, sizeof info->name, "the host back end (no GPU)");
    info->is_gpu = 0;
    info->resident_threads = waves * info->wave_width;
    return NULL;
}

static inline const char *emberq_stream_create(emberq_stream *stream)
{
    return emberq_host_stream_create(stream);
}

static inline const char *emberq_stream_wait(emberq_stream stream)
{
    return emberq_host_stream_wait(stream);
}

static inline void emberq_stream_destroy(emberq_stream stream)
{
    emberq_host_stream_destroy(stream);
}

static inline const char *emberq_stream_copy(emberq_stream stream, void *to, const void *from,
                                             size_t size)
{
    const char *failure = emberq_stream_wait(stream);

    if (!failure && size)
        memcpy(to, from, size);
    return failure;
}

static inline const char *emberq_device_allocate(void **memory, size_t size)
{
    const char *failure = emberq_heap_refusal();

    *memory = failure ? NULL : calloc(1, size ? size : 1);
    return failure || *memory ? failure : "out of memory";
}

static inline void emberq_device_free(void *memory)
{
    free(memory);
}

static inline const char *emberq_device_map(void **address, void *memory, size_t size)
{
    const char *failure = emberq_heap_refusal();

    *address = memory;
    return failure ? failure : emberq_host_map(memory, size);
}

static inline void emberq_device_unmap(void *memory)
{
    emberq_host_unmap(memory);
}

#endif
