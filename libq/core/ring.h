/* Positions and records: how a ring's bytes are written, read and walked. */
#pragma once

#include <string.h>

#include <emberq/detail/layout.h>

#include "core/step.h"
#include "core/sync.h"

struct ring {
    char *data;
    uint64_t size;
    uint64_t salt;
    uint64_t max_message;
    struct emberq_counters *counters;
    uint32_t index; /* 0 for the host ring */
    uint32_t phase; /* of its region, when that was last looked up */
};

#define POSITION_STEP EMBERQ_POSITION(16)

/* Rings begin just short of the wrap, so that every use of a queue tests the arithmetic. */
#define FIRST_POSITION (0 - EMBERQ_POSITION(16 << 10))

static inline uint64_t position_of(uint64_t word)
{
    return word & ~EMBERQ_TAG_MASK;
}

static inline bool position_before(uint64_t a, uint64_t b)
{
    return (int64_t)(a - b) < 0;
}

static inline uint64_t position_at_most(uint64_t position, uint64_t limit)
{
    return position_before(position, limit) ? position : limit;
}

/* How far a message of `size` bytes moves a position. */
static inline uint64_t position_span(uint64_t size)
{
    return EMBERQ_POSITION(EMBERQ_SPAN(size));
}

static inline struct emberq_record *ring_record(const struct ring *ring, uint64_t position)
{
    return (struct emberq_record *)(ring->data + (EMBERQ_BYTES(position) & (ring->size - 1)));
}

static inline char *ring_payload(const struct ring *ring, uint64_t position)
{
    return (char *)(ring_record(ring, position) + 1);
}

static inline struct emberq_short_ring ring_short(const struct ring *ring)
{
    return (struct emberq_short_ring){ring->data, ring->size - 1, ring->salt};
}

/*
 * Returns `call` if `size` is one that records often have. The call is compiled once for each, so
 * an inlined one has a constant size, and a copy is then a few moves with no branch.
 */
#define RETURN_IF_USUAL(size, call)                                                                \
    do {                                                                                           \
        if ((size) == 16)                                                                          \
            return call;                                                                           \
        if ((size) == 64)                                                                          \
            return call;                                                                           \
        if ((size) == 32)                                                                          \
            return call;                                                                           \
        if ((size) == 8)                                                                           \
            return call;                                                                           \
    } while (0)

/*
 * A cache line that a consumer has only read stays shared with the producer, whose next lap then
 * waits for the line to be invalidated. Between far cores, prefetching hides only part of that. So
 * a consumer that holds records can write one byte of each line back as it was. Those that cross
 * the ring's end are left alone.
 */
ALWAYS_INLINE void ring_take_lines_over(const struct ring *ring, uint64_t start, uint64_t end)
{
    char *byte = (char *)ring_record(ring, start);
    char *last = byte + EMBERQ_BYTES(end - start) - 1;

    if (unlikely(last >= ring->data + ring->size))
        return;
    speculation_begin();
    store_relaxed(byte, load_relaxed(byte));
#pragma GCC unroll 4
    while ((byte += CACHE_LINE) + 16 < last) /* a record starts at most 48 bytes into a line */
        store_relaxed(byte, load_relaxed(byte));
    store_relaxed(last, load_relaxed(last));
    speculation_end();
}

ALWAYS_INLINE void ring_shape(const struct ring *ring, uint64_t position, uint32_t size,
                              uint64_t span)
{
    store_relaxed(&ring_record(ring, position)->shape, EMBERQ_SHAPE(size, EMBERQ_BYTES(span)));
}

ALWAYS_INLINE void ring_stamp_inner(const struct ring *ring, uint64_t position)
{
    store_relaxed(&ring_record(ring, position)->stamp, position ^ ring->salt ^ EMBERQ_STAMP_INNER);
}

ALWAYS_INLINE void ring_stamp_lead(const struct ring *ring, uint64_t position)
{
    store_release(&ring_record(ring, position)->stamp, /* [stamp] */
                  position ^ ring->salt ^ EMBERQ_STAMP_LEAD);
}

ALWAYS_INLINE bool ring_is_stamped(const struct ring *ring, uint64_t position)
{
    uint64_t stamp = load_acquire(&ring_record(ring, position)->stamp); /* [stamp] */

    return (stamp ^ position ^ ring->salt) <= EMBERQ_STAMP_INNER;
}

enum record_kind {
    RECORD_MESSAGE,
    RECORD_PAD,
    RECORD_MISSING,
    RECORD_BAD,
};

struct record {
    uint64_t next; /* the position after it */
    uint32_t size;
};

/*
 * Reads the header at `position`, which must be `head` or have been reached from it record by
 * record. A message's payload is in bounds whatever the memory holds.
 */
ALWAYS_INLINE enum record_kind ring_read(const struct ring *ring, uint64_t position,
                                         struct record *record)
{
    if (!ring_is_stamped(ring, position))
        return RECORD_MISSING;

    uint64_t shape = load_relaxed(&ring_record(ring, position)->shape);
    uint64_t span = (shape >> 32) * 16;

    record->size = (uint32_t)shape;
    if (likely(record->size <= ring->max_message)) {
        record->next = position + position_span(record->size);
        return RECORD_MESSAGE;
    }
    record->next = position + EMBERQ_POSITION(span);
    return record->size == EMBERQ_PAD && span && span <= ring->size ? RECORD_PAD : RECORD_BAD;
}

/*
 * The first position in [from, limit) that has a lead's stamp, or with EMBERQ_STAMP_INNER any
 * stamp; else `limit`. It looks at one lap at most.
 */
uint64_t ring_find_stamp(const struct ring *ring, uint64_t from, uint64_t limit, uint64_t kind);

static inline uint64_t ring_find_lead(const struct ring *ring, uint64_t from, uint64_t limit)
{
    return ring_find_stamp(ring, from, limit,
                           GUARD(only_leads_end_holes) ? EMBERQ_STAMP_LEAD : EMBERQ_STAMP_INNER);
}

/* Unmaps the pages of a part that has been read, which would else make munmap() slow at the end. */
void ring_unload(const struct ring *ring, uint64_t start, uint64_t end);

/* A pass over a ring's waiting messages that takes none, and keeps ahead of the consumers. */
struct walk {
    const struct ring *ring;
    uint64_t position;
    uint64_t limit;
    bool hops; /* over holes, instead of ending at the first */
};

struct walk walk_begin(const struct ring *ring);

/* Returns 1 and the next message, 0 at the end, or -EBADMSG. */
int walk_next(struct walk *walk, uint64_t *position, uint32_t *size);

/* Whether consumers have claimed `position`, so that what was read there may be anything. */
ALWAYS_INLINE bool ring_has_passed(const struct ring *ring, uint64_t position)
{
    fence_acquire(); /* [recheck] */
    return position_before(position, position_of(load_acquire(&ring->counters->head))); /* [head] */
}
