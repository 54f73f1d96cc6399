#include "core/watch.h"

#define WALK_STEP EMBERQ_POSITION(4 << 20)
#define SEARCH_STEP EMBERQ_POSITION(128 << 10)

static uint64_t at_most(uint64_t position, uint64_t limit)
{
    return position_before(position, limit) ? position : limit;
}

/* Carries on from the last look, and returns the new end. Damage is for the census to report. */
static uint64_t follow(struct watch *watch, struct walk walk)
{
    uint64_t position;
    uint32_t size;

    if (watch->end - walk.position <= walk.limit - walk.position)
        walk.position = watch->end;
    walk.limit = at_most(walk.position + WALK_STEP, walk.limit);
    while (walk_next(&walk, &position, &size) > 0) {
        if (size >= watch->largest) {
            watch->largest = size;
            watch->largest_at = position;
        }
    }
    return walk.position;
}

static bool step_has_stamp(const struct ring *ring, uint64_t from, uint64_t limit)
{
    limit = at_most(from + SEARCH_STEP, limit);
    return ring_find_stamp(ring, from, limit, EMBERQ_STAMP_INNER) != limit;
}

/* Most holes are short, so each look tries the first step. The others take turns. */
static bool find_hole(struct watch *watch, const struct ring *ring, uint64_t limit)
{
    watch->searched += SEARCH_STEP;
    if (!position_before(watch->searched, limit))
        watch->searched = watch->end + SEARCH_STEP;
    return (step_has_stamp(ring, watch->end, limit) ||
            step_has_stamp(ring, watch->searched, limit)) &&
           !ring_is_stamped(ring, watch->end);
}

void watch_look(struct watch *watch, const struct file *file, uint32_t index, int64_t now)
{
    const struct region *region = file->regions[index];
    const struct ring *ring = region ? &region->ring : NULL;
    uint32_t seat = ring && ring->phase == EMBERQ_REGION_OPEN ? region_owner(region->state) : 0;

    if (!ring || !seat || seat >= file_seats(file)) {
        *watch = (struct watch){0};
        return;
    }

    struct walk walk = walk_begin(ring);

    if (seat != watch->seat)
        *watch = (struct watch){.seat = seat, .end = walk.position, .searched = walk.position};
    if (position_before(watch->largest_at, load_seq_cst(&ring->counters->freed)))
        watch->largest = 0;

    uint64_t end = follow(watch, walk);

    /* Read after the walk, or a ring that is busy could pass for full. */
    uint64_t limit =
        position_of(load_seq_cst(&ring->counters->freed)) + EMBERQ_POSITION(ring->size);

    /* A busy port has short-lived holes all the time, so only one that stands still is searched. */
    if (end != watch->end) {
        watch->end = watch->searched = end;
        watch->has_hole = false;
        watch->full_since = 0;
    } else if (!watch->has_hole) {
        watch->has_hole = find_hole(watch, ring, limit);
    }

    if (!position_before(limit, end + position_span(watch->largest)))
        watch->full_since = 0;
    else if (!watch->full_since)
        watch->full_since = now;
}
