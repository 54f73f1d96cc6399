/* Ports with no kernel behind them: the test itself writes what a device would. */
#pragma once

#include <string.h>

#include <emberq/port.h>

static inline const char *bare_allocate(void *context, int device, size_t size, uint64_t *address)
{
    (void)context, (void)device, (void)size;
    *address = 0;
    return NULL;
}

static inline void bare_release(void *context, uint64_t address)
{
    (void)context, (void)address;
}

static inline const char *bare_map(void *context, int device, void *memory, size_t size,
                                   uint64_t *address)
{
    (void)context, (void)device, (void)size;
    *address = (uintptr_t)memory;
    return NULL;
}

static inline void bare_unmap(void *context, void *memory)
{
    (void)context, (void)memory;
}

struct bare_port {
    emberq_port *port;
    uint64_t position;
};

static inline int bare_port_open(struct bare_port *bare, const char *name, int direction,
                                 uint64_t ring_size)
{
    static const emberq_runtime runtime = {
        sizeof runtime, EMBERQ_LAYOUT_VERSION,
        NULL,           bare_allocate,
        bare_release,   bare_map,
        bare_unmap,     NULL,
    };
    emberq_port_options options = {sizeof options, .ring_size = ring_size, .prefetch = 4};
    int error = emberq_port_open_with(&bare->port, name, direction, &options, &runtime);

    bare->position = emberq_port_gpu(bare->port).base;
    return error;
}

/* It does not look for room, so keep to less than a ring's worth. */
static inline void bare_port_push(struct bare_port *bare, const char *text)
{
    emberq_gpu gpu = emberq_port_gpu(bare->port);
    struct emberq_record *record =
        (struct emberq_record *)(gpu.data + EMBERQ_BYTES(bare->position) % gpu.size);
    size_t size = strlen(text);

    memcpy(record + 1, text, size);
    record->shape = EMBERQ_SHAPE(size, EMBERQ_SPAN(size));
    __atomic_store_n(&record->stamp, bare->position ^ gpu.salt, __ATOMIC_RELEASE);
    bare->position += EMBERQ_POSITION(EMBERQ_SPAN(size));
}
