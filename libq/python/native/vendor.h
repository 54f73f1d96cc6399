/*
 * One port's way to its GPU, through the process's own HIP runtime or CUDA driver.
 *
 * CUDA's runtime is often linked in statically, where it cannot be reached. Nor can it go back to
 * the device that was current without making a context there, as the driver can.
 */
#pragma once

#include <stdbool.h>

#include <emberq/port.h>

/* Each call's name here, in HIP and in CUDA, and its parameters. All return 0 or an error. */
#define VENDOR_CALLS(X)                                                                            \
    X(get_device, "hipGetDevice", "cuCtxGetDevice", int *)                                         \
    X(allocate, "hipMalloc", "cuMemAlloc_v2", uint64_t *, size_t)                                  \
    X(release, "hipFree", "cuMemFree_v2", uint64_t)                                                \
    X(create_stream, "hipStreamCreateWithFlags", "cuStreamCreate", void **, unsigned)              \
    X(await_stream, "hipStreamSynchronize", "cuStreamSynchronize", void *)                         \
    X(destroy_stream, "hipStreamDestroy", "cuStreamDestroy_v2", void *)                            \
    X(upload, "hipMemcpyHtoDAsync", "cuMemcpyHtoDAsync_v2", uint64_t, void *, size_t, void *)      \
    X(download, "hipMemcpyDtoHAsync", "cuMemcpyDtoHAsync_v2", void *, uint64_t, size_t, void *)    \
    X(register_memory, "hipHostRegister", "cuMemHostRegister_v2", void *, size_t, unsigned)        \
    X(unregister_memory, "hipHostUnregister", "cuMemHostUnregister", void *)                       \
    X(address_of, "hipHostGetDevicePointer", "cuMemHostGetDevicePointer_v2", uint64_t *, void *,   \
      unsigned)                                                                                    \
    X(set_device, "hipSetDevice", NULL, int)                                                       \
    X(clear_error, "hipGetLastError", NULL, void)                                                  \
    X(init, NULL, "cuInit", unsigned)                                                              \
    X(device_at, NULL, "cuDeviceGet", int *, int)                                                  \
    X(primary_context, NULL, "cuDevicePrimaryCtxRetain", void **, int)                             \
    X(push_context, NULL, "cuCtxPushCurrent_v2", void *)                                           \
    X(pop_context, NULL, "cuCtxPopCurrent_v2", void **)                                            \
    X(describe_cuda, NULL, "cuGetErrorString", int, const char **)

#define VENDOR_FIELD(name, hip, cuda, ...) int (*(name))(__VA_ARGS__);

struct vendor {
    VENDOR_CALLS(VENDOR_FIELD)
    const char *(*describe_hip)(int);
    bool is_hip;
    int device;        /* the port's; -1 until it is known */
    int device_before; /* HIP's, during a callback */
    char failure[32];
};

/* Fills it in from a library that dlopen has given. Returns NULL, or what that library lacks. */
const char *vendor_find(struct vendor *vendor, void *loaded, bool is_hip);

/* Their context is a struct vendor. */
extern const emberq_runtime vendor_callbacks;
