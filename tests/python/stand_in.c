/*
 * A stand-in for a GPU's runtime library, with the calls of HIP's runtime, CUDA's and CUDA's
 * driver. It has two devices, counts what is outstanding, and fails or signals in any one call on
 * demand. The devices are full of running kernels, so it refuses what would need one more.
 */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* the vendors' headers have them */

#define LARGEST_COPY_BY_KERNEL (16 << 10)

#define ALIAS(name, function) extern __typeof__(function)(name) __attribute__((alias(#function)))
#define RUNTIMES(name, function)                                                                   \
    ALIAS(hip##name, function);                                                                    \
    ALIAS(cuda##name, function)

int outstanding;        /* allocations, streams, registrations and pushed contexts */
int calls_to_fail_at;   /* counted down by the calls that can fail */
int calls_to_signal_at; /* by the same calls */
int contexts;           /* a bit for each device that was selected, or used while it was current */
int allocated_on;
int copies;
_Thread_local int current_device;

static int context_before;
static void *last_alias;

static int fails(void)
{
    if (--calls_to_signal_at == 0)
        raise(SIGUSR1);
    return --calls_to_fail_at == 0;
}

static int count_devices(int *count)
{
    *count = 2;
    return 0;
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
    contexts |= 1 << device;
    return 0;
}

/* Not zeroed, like the real thing. */
static int allocate(void **memory, size_t size)
{
    if (fails())
        return 1;
    *memory = memset(malloc(size), 0xa5, size);
    allocated_on = current_device;
    contexts |= 1 << current_device;
    outstanding++;
    return 0;
}

static int release(void *memory)
{
    free(memory);
    contexts |= 1 << current_device;
    outstanding--;
    return 0;
}

/* One that blocks would wait for running kernels. */
static int create_stream(void **stream, unsigned flags)
{
    return flags == 1 ? allocate(stream, 1) : 1;
}

static int transfer(void *to, const void *from, size_t size, void *stream)
{
    if (!stream || size <= LARGEST_COPY_BY_KERNEL || fails())
        return 1;
    memcpy(to, from, size);
    copies++;
    return 0;
}

/* The kind is "default". */
static int copy(void *to, const void *from, size_t size, int kind, void *stream)
{
    return kind == 4 ? transfer(to, from, size, stream) : 1;
}

static int synchronize(void *stream)
{
    return !stream || fails();
}

/* The device's address is another than the host's, unless the memory is private. */
static int register_memory(void *memory, size_t size, unsigned flags)
{
    if (flags != 3 || fails())
        return 1;
    last_alias = mremap(memory, 0, size, MREMAP_MAYMOVE);
    if (last_alias == MAP_FAILED)
        last_alias = memory;
    contexts |= 1 << current_device;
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
    contexts |= 1 << current_device;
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

RUNTIMES(GetDeviceCount, count_devices);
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

ALIAS(hipMemcpyHtoDAsync, transfer);
ALIAS(hipMemcpyDtoHAsync, transfer);

ALIAS(cuInit, succeed);
ALIAS(cuCtxGetDevice, get_device);
ALIAS(cuMemAlloc_v2, allocate);
ALIAS(cuMemFree_v2, release);
ALIAS(cuStreamCreate, create_stream);
ALIAS(cuStreamDestroy_v2, release);
ALIAS(cuStreamSynchronize, synchronize);
ALIAS(cuMemcpyHtoDAsync_v2, transfer);
ALIAS(cuMemcpyDtoHAsync_v2, transfer);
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
    contexts |= 1 << device;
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
    current_device = context_before;
    return 0;
}
