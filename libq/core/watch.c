#include "core/watch.h"

#include <errno.h>
#include <stdlib.h>

#include "common/clock.h"

#define WALK_STEP (4 << 20)
#define PROBE_STEP EMBERQ_POSITION(128 << 10)
#define SLICE_BYTES (64 << 10)
#define SLICE EMBERQ_POSITION(SLICE_BYTES)

static uint64_t slice_from(uint64_t position)
{
    return (position + SLICE - 1) & ~(SLICE - 1);
}

static uint64_t *count_at(const struct watch *watch, const struct ring *ring, uint64_t slice)
{
    return &watch->counts[(EMBERQ_BYTES(slice) & (ring->size - 1)) / SLICE_BYTES];
}

static void start_at(struct watch *watch, uint64_t head)
{
    watch->end = watch->searched = head;
    watch->next_slice = slice_from(head);
}

/* What consumers have passed may have been overwritten, and the lead of a batch with it. */
static void keep_ahead(struct watch *watch, const struct ring *ring)
{
    fence_acquire(); /* [recheck] */

    uint64_t head = position_of(load_seq_cst(&ring->counters->head));

    if (watch->end - head > EMBERQ_POSITION(ring->size))
        start_at(watch, head);
}

static void note_message(struct watch *watch, const struct ring *ring, uint64_t position,
                         uint32_t size)
{
    for (; !position_before(position, watch->next_slice); watch->next_slice += SLICE)
        *count_at(watch, ring, watch->next_slice) = watch->count;
    watch->count++;
    watch->end = position + position_span(size);
    if (size >= watch->largest) {
        watch->largest = size;
        watch->largest_at = position;
    }
}

/* Carries on from the last look, towards the walk's limit. */
static int follow(struct watch *watch, struct walk walk, uint64_t *budget)
{
    const struct ring *ring = walk.ring;
    uint64_t position;
    uint32_t size;
    int found;

    keep_ahead(watch, ring);

    uint64_t start = walk.position = walk.hops ? watch->searched : watch->end;

    walk.limit = position_at_most(start + EMBERQ_POSITION(*budget), walk.limit);
    if (!position_before(start, walk.limit))
        return 0;

    /* In the middle of a hole, an inner stamp could look valid. */
    if (start != watch->end)
        walk.position = ring_find_lead(ring, start, walk.limit);
    while ((found = walk_next(&walk, &position, &size)) > 0)
        note_message(watch, ring, position, size);
    watch->searched = walk.position;

    /* No record ends more than a lap past `head`. The watch would start over at each look. */
    if (position_before(walk_begin(ring).position + EMBERQ_POSITION(ring->size), walk.position))
        found = -EBADMSG;
    keep_ahead(watch, ring);
    ring_unload(ring, start, walk.position);
    *budget -= EMBERQ_BYTES(position_at_most(walk.position, walk.limit) - start);
    return found;
}

static bool step_has_stamp(const struct ring *ring, uint64_t from, uint64_t limit)
{
    limit = position_at_most(from + PROBE_STEP, limit);
    return ring_find_stamp(ring, from, limit, EMBERQ_STAMP_INNER) != limit;
}

/* Most holes are short, so each look tries the first step. The others take turns. */
static bool find_hole(struct watch *watch, const struct ring *ring, uint64_t limit)
{
    watch->probed += PROBE_STEP;
    if (!position_before(watch->end + watch->probed, limit))
        watch->probed = PROBE_STEP;
    return (step_has_stamp(ring, watch->end, limit) ||
            step_has_stamp(ring, watch->end + watch->probed, limit)) &&
           !ring_is_stamped(ring, watch->end);
}

static void forget_standstill(struct watch *watch)
{
    watch->probed = 0;
    watch->has_hole = false;
    watch->full_since = 0;
}

/* Damage is for the census to report. */
static void look_at_living(struct watch *watch, const struct ring *ring)
{
    uint64_t before = watch->end;

    if (position_before(watch->largest_at, load_seq_cst(&ring->counters->freed)))
        watch->largest = 0;
    follow(watch, walk_begin(ring), &(uint64_t){WALK_STEP});

    /* Read after the walk, or a ring that is busy could pass for full. */
    uint64_t limit =
        position_of(load_seq_cst(&ring->counters->freed)) + EMBERQ_POSITION(ring->size);

    /* A busy port has short-lived holes all the time, so only one that stands still is searched. */
    if (watch->end != before)
        forget_standstill(watch);
    else if (!watch->has_hole)
        watch->has_hole = find_hole(watch, ring, limit);

    if (!position_before(limit, watch->end + position_span(watch->largest)))
        watch->full_since = 0;
    else if (!watch->full_since)
        watch->full_since = monotonic_ns();
}

static int look_at_ended(struct watch *watch, const struct ring *ring, uint64_t *budget)
{
    struct walk walk = walk_begin(ring);

    walk.limit = position_at_most(position_of(load_seq_cst(&ring->counters->tail)), walk.limit);
    walk.hops = true;

    int error = follow(watch, walk, budget);

    watch->is_behind = position_before(watch->searched, walk.limit);
    return error;
}

int watch_look(struct watch *watch, const struct file *file, const struct region *region,
               uint64_t *budget)
{
    const struct ring *ring = &region->ring;
    uint32_t owner = ring->phase == EMBERQ_REGION_OPEN ? region_owner(region->state) : 0;
    uint32_t seat = owner > EMBERQ_DAEMON_SEAT && owner < file_seats(file) ? owner : 0;

    if (!watch->counts || watch->generation != region_generation(region->state) ||
        watch->size != ring->size) {
        watch_clear(watch);
        watch->generation = region_generation(region->state);
        watch->size = ring->size;
        watch->counts = calloc(ring->size / SLICE_BYTES + 1, sizeof *watch->counts);
        start_at(watch, walk_begin(ring).position);
    }
    if (!watch->counts)
        return -ENOMEM;
    if (seat != watch->seat)
        forget_standstill(watch);
    watch->seat = seat;
    watch->is_behind = false;
    if (!seat)
        return look_at_ended(watch, ring, budget);
    look_at_living(watch, ring);
    return 0;
}

uint64_t watch_skip(const struct watch *watch, struct walk *walk)
{
    struct walk first = *walk;
    uint64_t position;
    uint32_t size;

    first.limit = slice_from(first.position);
    if (watch->size != walk->ring->size || !position_before(first.limit, watch->next_slice))
        return 0;

    uint64_t count = watch->count - *count_at(watch, walk->ring, first.limit);

    while (walk_next(&first, &position, &size) > 0)
        count++;
    walk->position = watch->end;
    return count;
}

void watch_clear(struct watch *watch)
{
    free(watch->counts);
    *watch = (struct watch){0};
}
