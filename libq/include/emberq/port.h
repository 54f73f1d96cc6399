/*
 * GPU ports, the host's half. Programs include <emberq/gpu.h>, whose emberq_port_open() fills in
 * the runtime table below; other languages fill it in themselves. libemberq links no GPU runtime.
 */
#ifndef EMBERQ_PORT_H
#define EMBERQ_PORT_H

#include <emberq/detail/layout.h>
#include <emberq/emberq.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct emberq_port emberq_port;

#define EMBERQ_CURRENT_DEVICE 0
#define EMBERQ_DEVICE(index) ((index) + 1)

/* Start from EMBERQ_PORT_OPTIONS_INIT. A field left at zero takes its default. */
typedef struct emberq_port_options {
    size_t size;                 /* sizeof(emberq_port_options) */
    const emberq_options *queue; /* how to open the queue */
    uint64_t ring_size; /* bytes of the port's ring, or a pop port's tray; default: the queue's */
    int32_t device;     /* EMBERQ_DEVICE(index); default: the current one */
    uint32_t prefetch;  /* a pop port's messages at once, or a call port's calls; default: 1024 */
    uint64_t max_reply; /* on a call queue, bytes of a reply to or from a kernel; default: 8 KiB */
} emberq_port_options;

#define EMBERQ_PORT_OPTIONS_INIT                                                                   \
    {                                                                                              \
        sizeof(emberq_port_options), NULL, 0, 0, 0, 0                                              \
    }

/*
 * The calls that libemberq makes to a GPU runtime, only from emberq_port_open_with() and
 * emberq_port_close(). Those that can fail return NULL, or the runtime's own description of the
 * failure. `device` is an index, or -1 for the current one; the current device is left as it was.
 */
typedef struct emberq_runtime {
    size_t size;     /* sizeof(emberq_runtime) */
    uint64_t layout; /* EMBERQ_LAYOUT_VERSION of the device code */
    void *context;

    /* Allocates zeroed device memory, without waiting for running kernels. Called first. */
    const char *(*allocate)(void *context, int device, size_t size, uint64_t *address);
    void (*release)(void *context, uint64_t address);

    /* Registers host memory as mapped, portable and fine-grained. */
    const char *(*map)(void *context, int device, void *memory, size_t size, uint64_t *address);
    void (*unmap)(void *context, void *memory);

    /*
     * Copies all that `allocate` gave to the host, without waiting for running kernels. If this is
     * NULL or fails, closing a push port reads its whole ring instead.
     */
    const char *(*download)(void *context, uint64_t address, void *to, size_t size);
} emberq_runtime;

/* Fails with -ENODEV when the runtime does, and with -EPIPE for a push or call port once sealed. */
EMBERQ_API int emberq_port_open_with(emberq_port **port, const char *name, int direction,
                                     const emberq_port_options *options,
                                     const emberq_runtime *runtime);

/* The same for a log, behind emberq_log_open() of <emberq/log.h>. */
EMBERQ_API int emberq_log_open_with(emberq_port **port, const char *name,
                                    const emberq_port_options *options,
                                    const emberq_runtime *runtime);

/* The kernel's argument. */
EMBERQ_API emberq_gpu emberq_port_gpu(const emberq_port *port);

/*
 * As emberq_seal(), on the port's queue. The port carries on, and the stream ends once every push
 * port is finished. Safe from any thread, on any port that is not yet closed.
 */
EMBERQ_API int emberq_port_seal(emberq_port *port);

/* Ends the device's waits with -ECANCELED. Safe from any thread and from a signal handler. */
EMBERQ_API void emberq_port_stop(emberq_port *port);

/*
 * Says that the port's kernels have ended. A push port's messages stay queued; what a pop port
 * holds goes back. It neither waits for consumers nor calls the runtime.
 */
EMBERQ_API void emberq_port_finish(emberq_port *port);

/* Finishes, then unregisters, which waits for all running kernels. NULL is ignored. */
EMBERQ_API void emberq_port_close(emberq_port *port);

#ifdef __cplusplus
}
#endif

#endif
