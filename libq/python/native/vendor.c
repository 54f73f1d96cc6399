#include "vendor.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These have the same values in both interfaces. */
#define OUT_OF_MEMORY 2
#define PORTABLE_AND_MAPPED 3
#define NON_BLOCKING 1

/* ROCm makes a copy of up to 16 KiB with a kernel, which would wait for a GPU that is full. */
#define SMALLEST_COPY (32 << 10)

const char *vendor_find(struct vendor *vendor, void *loaded, bool is_hip)
{
    *vendor = (struct vendor){.is_hip = is_hip, .device = -1};

#define FIND(name, hip, cuda, ...)                                                                 \
    {(void **)&vendor->name, is_hip ? (const char *)(hip) : (const char *)(cuda)},

    const struct {
        void **call;
        const char *symbol;
    } wanted[] = {VENDOR_CALLS(FIND) FIND(describe_hip, "hipGetErrorString", NULL, int)};

    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        if (wanted[i].symbol && !(*wanted[i].call = dlsym(loaded, wanted[i].symbol)))
            return dlerror();
    return NULL;
}

static const char *describe(struct vendor *vendor, int error)
{
    const char *text = NULL;

    if (!error)
        return NULL;
    if (vendor->is_hip) {
        vendor->clear_error(); /* or the program's next check would find it */
        text = vendor->describe_hip(error);
    } else {
        vendor->describe_cuda(error, &text);
    }
    snprintf(vendor->failure, sizeof vendor->failure, "error %d", error);
    return text ? text : vendor->failure;
}

static int enter_hip(struct vendor *vendor)
{
    int error = vendor->get_device(&vendor->device_before);

    if (!error && vendor->device < 0)
        vendor->device = vendor->device_before;
    return error ? error : vendor->set_device(vendor->device);
}

/* The primary context is the runtime's. It is never released, as that could reset it. */
static int enter_cuda(struct vendor *vendor)
{
    int device, error = vendor->init(0);
    void *context;

    if (!error && vendor->device < 0)
        vendor->device = vendor->get_device(&device) ? 0 : device;
    if (!error)
        error = vendor->device_at(&device, vendor->device);
    if (!error)
        error = vendor->primary_context(&context, device);
    return error ? error : vendor->push_context(context);
}

/* Makes the port's device current until leave(). Returns NULL, or why it cannot. */
static const char *enter(struct vendor *vendor, int device)
{
    if (device >= 0)
        vendor->device = device;
    return describe(vendor, vendor->is_hip ? enter_hip(vendor) : enter_cuda(vendor));
}

/* Returns the description of the work's error. */
static const char *leave(struct vendor *vendor, int error)
{
    if (vendor->is_hip)
        describe(vendor, vendor->set_device(vendor->device_before));
    else
        vendor->pop_context(&(void *){NULL});
    return describe(vendor, error);
}

static size_t padded(size_t size)
{
    return size < SMALLEST_COPY ? SMALLEST_COPY : size;
}

/* Copies an allocation to `host`, or zeros to it if that is NULL. It waits for no kernel. */
static int transfer(struct vendor *vendor, uint64_t address, void *host, size_t size)
{
    void *stream, *buffer = calloc(1, padded(size));
    int error = buffer ? vendor->create_stream(&stream, NON_BLOCKING) : OUT_OF_MEMORY;

    if (!error) {
        error = host ? vendor->download(buffer, address, padded(size), stream)
                     : vendor->upload(address, buffer, padded(size), stream);
        if (!error)
            error = vendor->await_stream(stream);
        describe(vendor, vendor->destroy_stream(stream));
    }
    if (!error && host)
        memcpy(host, buffer, size);
    free(buffer);
    return error;
}

static const char *allocate(void *context, int device, size_t size, uint64_t *address)
{
    struct vendor *vendor = context;
    const char *failure = enter(vendor, device);

    if (failure)
        return failure;

    int error = vendor->allocate(address, padded(size));

    if (!error && (error = transfer(vendor, *address, NULL, size)))
        vendor->release(*address);
    return leave(vendor, error);
}

static void release(void *context, uint64_t address)
{
    struct vendor *vendor = context;

    if (!enter(vendor, -1))
        leave(vendor, vendor->release(address));
}

static const char *map(void *context, int device, void *memory, size_t size, uint64_t *address)
{
    struct vendor *vendor = context;
    const char *failure = enter(vendor, device);

    if (failure)
        return failure;

    int error = vendor->register_memory(memory, size, PORTABLE_AND_MAPPED);

    if (!error && (error = vendor->address_of(address, memory, 0)))
        vendor->unregister_memory(memory);
    return leave(vendor, error);
}

static void unmap(void *context, void *memory)
{
    struct vendor *vendor = context;

    if (!enter(vendor, -1))
        leave(vendor, vendor->unregister_memory(memory));
}

static const char *download(void *context, uint64_t address, void *to, size_t size)
{
    struct vendor *vendor = context;
    const char *failure = enter(vendor, -1);

    return failure ? failure : leave(vendor, transfer(vendor, address, to, size));
}

const emberq_runtime vendor_callbacks = {
    .allocate = allocate, .release = release, .map = map, .unmap = unmap, .download = download};
