/*
 * One process's view of a queue file: the shared tables, the host ring, and the other regions,
 * which are mapped as they appear. Anybody who may open the queue can overwrite any of it, so all
 * geometry is copied and checked here, and the rest of the core takes addresses only from the copy.
 */
#pragma once

#include <stddef.h>

#include "core/header.h"
#include "core/sync.h"

/* Rings begin just short of the wrap, so that every use of a queue tests the arithmetic. */
#define FIRST_POSITION (0 - EMBERQ_POSITION(16 << 10))

/* A mapped ring or tray. */
struct region {
    char *data;
    uint64_t size;
    uint64_t key;
    uint64_t max_message;
    struct emberq_counters *counters; /* of a ring */
    struct emberq_region *shared;
    uint64_t offset;
    uint64_t length;
    uint32_t index;
    uint32_t generation;
};

struct view {
    struct emberq_shared *shared;
    struct region host;
    struct emberq_header header;
    int fd;
    struct region *regions[EMBERQ_REGIONS];
    uint32_t users[EMBERQ_REGIONS]; /* a region in use stays mapped, whatever the table says */
};

static inline uint32_t region_phase(uint64_t state)
{
    return state & 0xff;
}

static inline uint32_t region_owner(uint64_t state)
{
    return (state >> 8) & 0xffff;
}

static inline uint32_t region_generation(uint64_t state)
{
    return state >> 32;
}

static inline uint64_t region_state(uint32_t generation, uint32_t owner, uint32_t phase)
{
    return (uint64_t)generation << 32 | (uint64_t)owner << 8 | phase;
}

/* Whether the table still describes this mapping. */
static inline bool region_is_current(const struct region *region, uint64_t state)
{
    return region_phase(state) != EMBERQ_REGION_FREE &&
           region_generation(state) == region->generation;
}

/* Maps the file. The view owns `fd` only after a success. */
int view_open(struct view *view, int fd);
void view_close(struct view *view);

/* Closes a view in the child of a fork, where none of it is mapped. */
void view_forget(struct view *view);

/*
 * Looks a region up and maps it if it is new. `*region` is NULL for a free one. An earlier ring or
 * tray at that index is unmapped. `state` may be NULL.
 */
int view_region(struct view *view, uint32_t index, struct region **region, uint64_t *state);

/* Gives a region's memory back to the system. */
void view_punch(const struct view *view, uint64_t offset, uint64_t length);

/* Makes every consumer look again at regions, orphans and the seal, and wakes all sleepers. */
void view_announce(struct view *view);

static inline uint32_t view_seats(const struct view *view)
{
    return load_mark(&view->shared->seats_used, EMBERQ_SEATS);
}

static inline uint32_t view_holds(const struct view *view)
{
    return load_mark(&view->shared->holds_used, EMBERQ_HOLDS);
}

static inline uint32_t view_rings(const struct view *view)
{
    uint32_t rings = load_mark(&view->shared->rings_used, EMBERQ_RINGS);

    return rings ? rings : 1;
}

static inline uint32_t view_regions(const struct view *view)
{
    return load_mark(&view->shared->regions_used, EMBERQ_REGIONS);
}

/* Whether that entry of the table has ever held a ring or a tray. */
static inline bool view_has_used(const struct view *view, uint32_t index)
{
    return index < (index < EMBERQ_RINGS ? view_rings(view) : view_regions(view));
}

static inline bool view_is_sealed(const struct view *view)
{
    return load_seq_cst(&view->host.counters->tail) & EMBERQ_TAIL_SEALED;
}

/* 0, -EIDRM or -EBADMSG. */
int view_fate(const struct view *view);

/* Counts one producer's seal. */
void view_seal(struct view *view);

/* Sets the seal bit if enough seals have been counted. */
void view_complete_seal(struct view *view);

/* Ends every use of the queue with `error`, EIDRM or EBADMSG. */
void view_condemn(struct view *view, uint32_t error);

/* Sets what ends a port's waits, unless something final already does. */
void seat_set_port_status(struct emberq_seat *seat, uint32_t status);
