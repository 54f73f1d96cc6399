/*
 * The test plays the host, on a ring or a tray of its own. That reaches states which a real feeder
 * passes through too quickly, and both start near the wrap.
 */
#pragma once

#include "kernels/calls.h"

#define RING 4096U
#define SLOTS 64U
#define SALT 0x1234567800000002UL
#define NEAR_WRAP_POSITION (0 - EMBERQ_POSITION(48))
#define NEAR_WRAP_TICKET (0 - 3UL)

#define NO_MARK 4

#define PUT(word, value) emberq_atomic_store(word, value, EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM)
#define GET(word) emberq_atomic_load(word, EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM)

struct region {
    struct emberq_chunk cells[EMBERQ_PLANE_SMALLEST + 1]
                             [SLOTS]; /* on a page's start, as a port's */
    emberq_u64 data[SLOTS * (CALL_BYTES + 64) / 8];
    emberq_u64 level;
    emberq_u64 largest;
    int status;
};

struct side {
    struct region *region;
    emberq_gpu gpu;
};

static int has_cells;

static inline struct side side_open(uint32_t direction)
{
    struct side side;
    void *address = NULL;

    memset(&side, 0, sizeof side);
    side.region = (struct region *)rig_map(&address, sizeof *side.region);
    side.gpu.layout = EMBERQ_LAYOUT_VERSION;
    side.gpu.direction = direction;
    side.gpu.data = (emberq_u64)address + offsetof(struct region, data);
    side.gpu.state = (emberq_u64)rig_allocate(EMBERQ_GPU_STATE_SIZE);
    side.gpu.level = (emberq_u64)address + offsetof(struct region, level);
    side.gpu.status = (emberq_u64)address + offsetof(struct region, status);
    side.gpu.base = direction == EMBERQ_PUSH ? NEAR_WRAP_POSITION : NEAR_WRAP_TICKET;
    side.gpu.size = direction == EMBERQ_PUSH ? RING : SLOTS;
    side.gpu.salt = direction == EMBERQ_PUSH ? SALT : 0;
    if (direction == EMBERQ_POP && has_cells)
        side.gpu.salt = (emberq_u64)address + offsetof(struct region, cells);
    side.region->cells[EMBERQ_PLANE_SMALLEST][0].low = ~0UL;
    side.gpu.max_message = CALL_BYTES;
    side.gpu.arena = direction == EMBERQ_POP ? SLOTS * CALL_BYTES : 0;
    side.region->level = side.gpu.base;
    for (uint32_t i = 0; direction == EMBERQ_POP && i < SLOTS; i++)
        ((struct emberq_entry *)side.region->data)[i].ticket = side.gpu.base - SLOTS;
    return side;
}

static inline void side_close(struct side side)
{
    emberq_device_free((void *)side.gpu.state);
    rig_unmap(side.region);
}

static inline struct emberq_record *record_at(struct side side, emberq_u64 position)
{
    return (struct emberq_record *)((char *)side.region->data + EMBERQ_BYTES(position) % RING);
}

/* Waits for the oldest record, and returns its payload. */
static inline const unsigned char *ring_peek(struct side side)
{
    emberq_u64 position = side.region->level;
    struct emberq_record *record = record_at(side, position);

    wait_until((GET(&record->stamp) ^ position ^ SALT) <= EMBERQ_STAMP_INNER);
    return (const unsigned char *)(record + 1);
}

/* Checks and frees the oldest record, and returns its stamp's kind. Its padding must be zeros. */
static inline emberq_u64 ring_expect(struct side side, const void *bytes, uint32_t size)
{
    const unsigned char *payload = ring_peek(side);
    const struct emberq_record *record = (const struct emberq_record *)payload - 1;
    emberq_u64 position = side.region->level;
    emberq_u64 kind = record->stamp ^ position ^ SALT;

    assert_int_equal(record->shape, EMBERQ_SHAPE(size, EMBERQ_SPAN(size)));
    assert_memory_equal(payload, bytes, size);
    for (uint32_t at = size; at % 16; at++)
        assert_int_equal(payload[at], 0);
    PUT(&side.region->level, position + EMBERQ_POSITION(EMBERQ_SPAN(size)));
    return kind;
}

/* The same for a record that came from calls[]. */
static inline emberq_u64 ring_take(struct side side)
{
    const struct call *call = &calls[*ring_peek(side)];

    return ring_expect(side, call->bytes + call->skew, call->capacity);
}

static inline struct emberq_entry *entry_of(struct side side, emberq_u64 ticket)
{
    return (struct emberq_entry *)side.region->data + ticket % SLOTS;
}

static inline emberq_u64 mark_of(struct side side, uint32_t index)
{
    emberq_u64 ticket = side.gpu.base + index;
    emberq_u64 mark = GET(&side.region->data[EMBERQ_TRAY_MARKS(SLOTS) / 8 + ticket % SLOTS]);

    return mark ? mark ^ ticket << 2 : NO_MARK;
}

static inline struct emberq_chunk *cell_part(struct side side, uint32_t plane, uint32_t index)
{
    return &side.region->cells[plane][(side.gpu.base + index) % SLOTS];
}

static inline void cell_put(struct side side, emberq_u64 ticket, const unsigned char *payload)
{
    const struct emberq_entry *entry = entry_of(side, ticket);
    uint32_t index = (uint32_t)(ticket - side.gpu.base);
    struct emberq_cell cell;

    memset(&cell, 0, sizeof cell);
    cell.head.high = EMBERQ_ABOUT(entry->size, entry->owner >> 32, entry->offset);
    memcpy(cell.chunks, payload, entry->size <= EMBERQ_CELL_BYTES ? entry->size : 0);
    for (uint32_t i = 0; i < EMBERQ_CELL_CHUNKS; i++) {
        PUT(&cell_part(side, EMBERQ_PLANE_CHUNKS + i, index)->low, cell.chunks[i].low);
        PUT(&cell_part(side, EMBERQ_PLANE_CHUNKS + i, index)->high, cell.chunks[i].high);
    }
    PUT(&cell_part(side, EMBERQ_PLANE_HEADS, index)->high, cell.head.high);
    PUT(&cell_part(side, EMBERQ_PLANE_HEADS, index)->low, emberq_cell_check(&cell, ticket));
}

/* Issues a ticket for the bytes `first`, `first` + 1... */
static inline void tray_put(struct side side, uint32_t size, unsigned char first)
{
    emberq_u64 ticket = side.region->level;
    struct emberq_entry *entry = entry_of(side, ticket);
    unsigned char *arena = (unsigned char *)side.region->data + EMBERQ_TRAY_ARENA(SLOTS);

    entry->owner = 4UL << 32 | 1;
    entry->offset = ticket % SLOTS * CALL_BYTES;
    entry->size = size;
    for (uint32_t i = 0; i < size; i++)
        arena[entry->offset + i] = (unsigned char)(first + i);
    PUT(&entry->ticket, ticket);
    cell_put(side, ticket, arena + entry->offset);
    if (size < side.region->cells[EMBERQ_PLANE_SMALLEST][0].low)
        PUT(&side.region->cells[EMBERQ_PLANE_SMALLEST][0].low, size);
    if (size > side.region->largest)
        PUT(&side.region->largest, size);
    PUT(&side.region->level, ticket + 1);
}

/* For a test that runs twice: with cells, and as on a port from a library that has none. */
static inline int add_cells(void **state)
{
    (void)state;
    has_cells = 1;
    return 0;
}

static inline int drop_cells(void **state)
{
    (void)state;
    has_cells = 0;
    return 0;
}

/* clang-format off */
#define WITH_CELLS(test) {#test, test, add_cells, NULL, NULL}
#define BOTH_WAYS(test) WITH_CELLS(test), {#test ", without cells", test, drop_cells, NULL, NULL}
/* clang-format on */
