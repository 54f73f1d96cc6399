/* A pop port whose device is the test: it draws tickets, reads their cells and leaves marks. */
#pragma once

#include <emberq/detail/cell.h>

#include "daemon/bare_port.h"

#define PUT(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define GET(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)

struct stand_in {
    emberq_port *port;
    emberq_gpu gpu;
    uint64_t next; /* the ticket that it draws next */
};

static const emberq_runtime bare_runtime = {
    sizeof bare_runtime, EMBERQ_LAYOUT_VERSION, NULL, bare_allocate, bare_release, bare_map,
    bare_unmap,
};

static inline int stand_in_open(struct stand_in *device, const char *name,
                                const emberq_port_options *options)
{
    int error = emberq_port_open_with(&device->port, name, EMBERQ_POP, options, &bare_runtime);

    device->gpu = emberq_port_gpu(device->port);
    device->next = device->gpu.base;
    return error;
}

static inline struct emberq_region *stand_in_region(const struct stand_in *device)
{
    return (struct emberq_region *)(device->gpu.level - offsetof(struct emberq_region, committed));
}

/* Tickets that have been issued and not drawn. */
static inline uint64_t stand_in_waiting(const struct stand_in *device)
{
    return GET(&stand_in_region(device)->committed) - device->next;
}

static inline struct emberq_cell *stand_in_cell(const struct stand_in *device, uint64_t ticket)
{
    return (struct emberq_cell *)(device->gpu.salt & ~EMBERQ_EXTRA_FLAGS) +
           (ticket & (device->gpu.size - 1));
}

static inline struct emberq_entry *stand_in_entry(const struct stand_in *device, uint64_t ticket)
{
    return (struct emberq_entry *)device->gpu.data + (ticket & (device->gpu.size - 1));
}

static inline void stand_in_mark(const struct stand_in *device, uint64_t ticket, uint64_t mark)
{
    uint64_t *marks = (uint64_t *)(device->gpu.data + EMBERQ_TRAY_MARKS(device->gpu.size));

    PUT(&marks[ticket & (device->gpu.size - 1)], ticket << 2 | mark);
}
