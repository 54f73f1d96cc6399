/*
 * A stand-in for a GPU's runtime library, with the calls of HIP's runtime, CUDA's and CUDA's
 * driver. It has two devices, counts what is outstanding, and fails any one call on demand. Its
 * kernels run on the host back end.
 */
#include <string.h>
#include <sys/mman.h>

#include <emberq/gpu.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* only ctypes calls these */

#define ALIAS(name, function) extern __typeof__(function)(name) __attribute__((alias(#function)))
#define RUNTIMES(name, function)                                                                   \
    ALIAS(hip##name, function);                                                                    \
    ALIAS(cuda##name, function)

int outstanding;      /* allocations, streams, registrations and pushed contexts */
int calls_to_fail_at; /* counted down by the calls that can fail */
int current_device;
int allocated_on;

static int context_before;
static void *last_alias;

static int fails(void)
{
    return --calls_to_fail_at == 0;
}

static int get_device(int *device)
{
    *device = current_device;
    return 0;
}

static int set_device(int device)
{
    if (device > 1)
        return 1;
    current_device = device;
    return 0;
}

/* Not zeroed, like the real thing. */
static int allocate(void **memory, size_t size)
{
    if (fails())
        return 1;
    *memory = memset(malloc(size), 0xa5, size);
    allocated_on = current_device;
    outstanding++;
    return 0;
}

static int release(void *memory)
{
    free(memory);
    outstanding--;
    return 0;
}

/* One that blocks would wait for running kernels. */
static int create_stream(void **stream, unsigned flags)
{
    return flags == 1 ? allocate(stream, 1) : 1;
}

static int upload(void *to, const void *from, size_t size, void *stream)
{
    if (!stream || fails())
        return 1;
    memcpy(to, from, size);
    return 0;
}

static int copy(void *to, const void *from, size_t size, int kind, void *stream)
{
    return kind == 1 ? upload(to, from, size, stream) : 1;
}

static int synchronize(void *stream)
{
    return !stream || fails();
}

/* The device's address is another than the host's. */
static int register_memory(void *memory, size_t size, unsigned flags)
{
    if (flags != 3 || fails())
        return 1;
    last_alias = mremap(memory, 0, size, MREMAP_MAYMOVE);
    outstanding++;
    return 0;
}

static int device_pointer(void **address, void *memory, unsigned flags)
{
    *address = last_alias;
    return !memory || flags || fails();
}

static int unregister_memory(void *memory)
{
    outstanding--;
    return !memory;
}

static int succeed(void)
{
    return 0;
}

static const char *error_string(int error)
{
    return error == 1 ? "the stand-in said no" : NULL;
}

RUNTIMES(GetDevice, get_device);
RUNTIMES(SetDevice, set_device);
RUNTIMES(Malloc, allocate);
RUNTIMES(Free, release);
RUNTIMES(StreamCreateWithFlags, create_stream);
RUNTIMES(StreamDestroy, release);
RUNTIMES(StreamSynchronize, synchronize);
RUNTIMES(MemcpyAsync, copy);
RUNTIMES(HostRegister, register_memory);
RUNTIMES(HostGetDevicePointer, device_pointer);
RUNTIMES(HostUnregister, unregister_memory);
RUNTIMES(GetLastError, succeed);
RUNTIMES(GetErrorString, error_string);

ALIAS(cuInit, succeed);
ALIAS(cuCtxGetDevice, get_device);
ALIAS(cuMemAlloc_v2, allocate);
ALIAS(cuMemFree_v2, release);
ALIAS(cuStreamCreate, create_stream);
ALIAS(cuStreamDestroy_v2, release);
ALIAS(cuStreamSynchronize, synchronize);
ALIAS(cuMemcpyHtoDAsync_v2, upload);
ALIAS(cuMemHostRegister_v2, register_memory);
ALIAS(cuMemHostGetDevicePointer_v2, device_pointer);
ALIAS(cuMemHostUnregister, unregister_memory);

int cuGetErrorString(int error, const char **text)
{
    *text = error_string(error);
    return 0;
}

int cuDeviceGet(int *device, int index)
{
    *device = index;
    return index > 1;
}

int cuDevicePrimaryCtxRetain(intptr_t *context, int device)
{
    *context = device + 1;
    return 0;
}

int cuCtxPushCurrent_v2(intptr_t context)
{
    context_before = current_device;
    outstanding++;
    return set_device((int)context - 1);
}

int cuCtxPopCurrent_v2(intptr_t *context)
{
    *context = current_device + 1;
    outstanding--;
    return set_device(context_before);
}

struct relay {
    emberq_gpu in, out;
};

EMBERQ_KERNEL(doubling, struct relay, relay)
{
    for (int result = 0; result == 0 || result == -EAGAIN;) {
        uint32_t number = 0;

        result = emberq_gpu_pop(relay.in, &number, sizeof number, NULL, 60000000000L);
        number *= 2;
        if (result == 0)
            result = emberq_gpu_push(relay.out, &number, sizeof number, 60000000000L);
    }
}

/* Pushes twice each number that it pops, until the stream ends or the port is stopped. */
int run_doubling(const void *in, const void *out)
{
    struct relay relay;
    emberq_stream stream;

    memcpy(&relay.in, in, sizeof relay.in);
    memcpy(&relay.out, out, sizeof relay.out);
    if (emberq_stream_create(&stream))
        return 1;

    int failed = EMBERQ_LAUNCH(stream, doubling, 1, 64, &relay) || emberq_stream_wait(stream);

    emberq_stream_destroy(stream);
    return failed;
}
