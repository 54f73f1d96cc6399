#include "core/ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "core/header.h"

uint64_t ring_find_stamp(const struct ring *ring, uint64_t from, uint64_t limit, uint64_t kind)
{
    uint64_t position = from;

    speculation_begin();
    for (uint64_t left = ring->size / 16; left && position_before(position, limit); left--) {
        uint64_t stamp = load_acquire(&ring_record(ring, position)->stamp); /* [stamp] */

        if ((stamp ^ position ^ ring->salt) <= kind) {
            limit = position;
            break;
        }
        STEP(search_passed);
        position += POSITION_STEP;
    }
    speculation_end();
    return limit;
}

void ring_unload(const struct ring *ring, uint64_t start, uint64_t end)
{
    uint64_t offset = EMBERQ_BYTES(start) & (ring->size - 1);
    uint64_t first = offset & ~(EMBERQ_REGION_ALIGN - 1);
    uint64_t last = lesser(offset + EMBERQ_BYTES(end - start), ring->size);

    if (last - offset >= EMBERQ_REGION_ALIGN)
        madvise(ring->data + first, align_region(last) - first, MADV_DONTNEED);
}

struct walk walk_begin(const struct ring *ring)
{
    struct walk walk = {.ring = ring};

    /* Only the device knows an open port's tail. */
    bool has_tail = ring->index == 0 || ring->phase != EMBERQ_REGION_OPEN;
    uint64_t tail = position_of(load_seq_cst(&ring->counters->tail));

    walk.position = position_of(load_seq_cst(&ring->counters->head));
    walk.limit = walk.position + EMBERQ_POSITION(ring->size);
    if (has_tail && position_before(tail, walk.limit))
        walk.limit = tail;
    walk.hops = ring->index == 0 || ring->phase == EMBERQ_REGION_ABANDONED;
    return walk;
}

int walk_next(struct walk *walk, uint64_t *position, uint32_t *size)
{
    const struct ring *ring = walk->ring;

    while (position_before(walk->position, walk->limit)) {
        struct record record;

        speculation_begin();
        enum record_kind kind = ring_read(ring, walk->position, &record);
        speculation_end();
        if (ring_has_passed(ring, walk->position)) {
            walk->position = position_of(load_acquire(&ring->counters->head)); /* [head] */
        } else if (kind == RECORD_BAD) {
            return -EBADMSG;
        } else if (kind == RECORD_MISSING) {
            if (!walk->hops)
                return 0;
            walk->position = ring_find_lead(ring, walk->position, walk->limit);
        } else {
            *position = walk->position;
            *size = record.size;
            walk->position = record.next;
            if (kind == RECORD_MESSAGE)
                return 1;
        }
    }
    return 0;
}
