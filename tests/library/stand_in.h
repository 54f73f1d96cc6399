/* A pop port whose device is the test: it draws tickets, reads their cells and leaves marks. */
#pragma once

#include <stdbool.h>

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
    sizeof bare_runtime,
    EMBERQ_LAYOUT_VERSION,
    NULL,
    bare_allocate,
    bare_release,
    bare_map,
    bare_unmap,
    NULL,
};

static inline int stand_in_open(struct stand_in *device, const char *name,
                                const emberq_port_options *options, const emberq_runtime *runtime)
{
    int error = emberq_port_open_with(&device->port, name, EMBERQ_POP, options, runtime);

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

static inline struct emberq_chunk *stand_in_part(const struct stand_in *device, uint32_t plane,
                                                 uint64_t ticket)
{
    return (struct emberq_chunk *)(device->gpu.salt & ~EMBERQ_EXTRA_FLAGS) +
           plane * device->gpu.size + (ticket & (device->gpu.size - 1));
}

static inline struct emberq_cell stand_in_cell(const struct stand_in *device, uint64_t ticket)
{
    const struct emberq_chunk *head = stand_in_part(device, EMBERQ_PLANE_HEADS, ticket);
    struct emberq_cell cell = {.head.low = GET(&head->low)};

    cell.head.high = head->high;
    for (uint32_t i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        cell.chunks[i] = *stand_in_part(device, EMBERQ_PLANE_CHUNKS + i, ticket);
    return cell;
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

static inline bool stand_in_is_real(const struct stand_in *device, uint64_t ticket)
{
    return GET(&stand_in_entry(device, ticket)->ticket) == ticket;
}

/* Draws and returns the recalled tickets that come next. Says how many. */
static inline uint32_t stand_in_return_recalled(struct stand_in *device)
{
    uint32_t count = 0;

    for (; stand_in_waiting(device); device->next++) {
        if (!stand_in_is_real(device, device->next))
            continue;

        struct emberq_cell cell = stand_in_cell(device, device->next);

        if (cell.head.low != ~emberq_cell_check(&cell, device->next))
            break;
        stand_in_mark(device, device->next, EMBERQ_MARK_RETURNED);
        count++;
    }
    return count;
}

/*
 * Draws up to 16 waves of tickets and acknowledges them: the odd waves first, and each wave's lanes
 * together. Returns how many messages that was.
 */
static inline uint64_t stand_in_run_waves(struct stand_in *device)
{
    const uint64_t width = 32;
    uint64_t waiting = stand_in_waiting(device);
    uint64_t end = device->next + (waiting < 16 * width ? waiting : 16 * width);
    uint64_t count = 0;

    for (uint64_t turn = 0; turn < 16; turn++) {
        uint64_t first = device->next + (turn < 8 ? 2 * turn + 1 : 2 * (turn - 8)) * width;

        for (uint64_t ticket = first; ticket < first + width && ticket < end; ticket++) {
            if (stand_in_is_real(device, ticket)) {
                stand_in_mark(device, ticket, EMBERQ_MARK_ACK);
                count++;
            }
        }
    }
    device->next = end;
    return count;
}
