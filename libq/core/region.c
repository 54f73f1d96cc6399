#include "core/region.h"

#include <errno.h>

#include "core/reader.h"
#include "core/seal.h"
#include "core/step.h"

/* `head` first, so that `freed` is never ahead of it. */
static void counters_start(struct emberq_counters *counters, uint64_t position)
{
    store_seq_cst(&counters->head, position);
    store_seq_cst(&counters->tail, position);
    store_seq_cst(&counters->freed, position);
}

void region_init_tables(struct file *file)
{
    counters_start(file->host.counters, FIRST_POSITION);
    file->shared->readable = file->shared->writable = -16U;
}

static void set_phase(struct emberq_region *shared, uint32_t owner, uint32_t phase)
{
    uint32_t generation = region_generation(load_relaxed(&shared->state));

    store_seq_cst(&shared->state, region_state(generation, owner, phase)); /* [region] */
}

int region_reopen(struct file *file, uint32_t index, uint32_t owner)
{
    struct emberq_region *shared = &file->shared->regions[index];

    set_phase(shared, owner, EMBERQ_REGION_OPEN);
    STEP(region_opened);

    /* Either this sees the seal, or whoever sees the seal sees the port [seal]. */
    bool too_late = GUARD(port_looks_at_seal) && index < EMBERQ_RINGS && seal_is_set(file);

    if (too_late)
        set_phase(shared, 0, EMBERQ_REGION_CLOSED);
    file_announce(file, CHANGE_NOTED);
    return too_late ? -EPIPE : 0;
}

int region_open(struct file *file, uint32_t index, uint32_t owner, uint64_t offset, uint64_t size,
                uint64_t key)
{
    struct emberq_region *shared = &file->shared->regions[index];
    uint64_t state = load_relaxed(&shared->state);
    uint32_t generation = region_generation(state);

    if (index < EMBERQ_RINGS) {
        /* Past anything that a paused consumer could still find in the ring before this one. */
        struct emberq_counters *counters = &file->shared->counters[index];
        uint64_t beyond = position_of(load_relaxed(&counters->head) +
                                      2 * EMBERQ_POSITION(load_relaxed(&shared->size)));

        counters_start(counters,
                       GUARD(counters_never_restart) && generation ? beyond : FIRST_POSITION);
        raise_high_water(&file->shared->rings_used, index + 1);
    } else {
        if (region_kind(file, index, key) == REGION_TRAY) {
            store_relaxed(&shared->committed, key);
            store_relaxed(&shared->largest, 0);
        }
        raise_high_water(&file->shared->regions_used, index + 1);
    }
    store_release(&shared->state, region_state(generation + 1, region_remains(state),
                                               EMBERQ_REGION_FREE)); /* [region] */
    store_release(&shared->offset, offset);                          /* [region] */
    store_release(&shared->size, size);                              /* [region] */
    store_release(&shared->key, key);                                /* [region] */
    STEP(region_described);
    return region_reopen(file, index, owner);
}

uint32_t region_find_closed_ring(struct file *file, uint64_t size, uint64_t *used)
{
    uint32_t best = 0;

    for (uint32_t index = 1; index < file_rings(file); index++) {
        const struct ring *ring;

        file_ring(file, index, &ring);
        if (!ring || ring->size != size || ring->phase != EMBERQ_REGION_CLOSED)
            continue;

        uint64_t bytes =
            EMBERQ_BYTES(load_relaxed(&ring->counters->tail) - ring_reclaim(file, ring));

        if (!best || bytes < *used) {
            best = index;
            *used = bytes;
        }
    }
    return best;
}

/* No kernel can have been given credit past this. */
static uint64_t last_possible_end(const struct ring *ring)
{
    return position_of(load_seq_cst(&ring->counters->freed)) + EMBERQ_POSITION(ring->size);
}

void region_abandon(const struct region *region, uint64_t end)
{
    store_seq_cst(&region->ring.counters->tail, end);
    STEP(region_measured);
    set_phase(region->shared, 0, EMBERQ_REGION_ABANDONED);
}

void region_inherit(const struct region *region)
{
    if (region->index >= EMBERQ_RINGS) {
        set_phase(region->shared, 0,
                  region->kind == REGION_INBOX ? EMBERQ_REGION_CLOSED : EMBERQ_REGION_ABANDONED);
        return;
    }
    store_seq_cst(&region->ring.counters->tail, last_possible_end(&region->ring));
    STEP(region_bounded);
    set_phase(region->shared, EMBERQ_DAEMON_SEAT, EMBERQ_REGION_OPEN);
}

/*
 * Finds the end of the records, and of what kernels can have written. False if there is any stamp
 * between: one was cut off in a push, and in the next port's run even an inner stamp could pass for
 * a message.
 */
static bool find_clean_end(const struct ring *ring, const uint64_t *reserved, uint64_t *end,
                           uint64_t *limit)
{
    struct walk walk = walk_begin(ring);
    uint64_t position = position_of(load_seq_cst(&ring->counters->tail)); /* where the port began */
    uint32_t size;
    int found;

    if (position_before(walk.position, position))
        walk.position = position;
    while ((found = walk_next(&walk, &position, &size)) > 0)
        continue;
    *end = walk.position;
    *limit = last_possible_end(ring);
    if (reserved && *reserved - *end <= *limit - *end)
        *limit = *reserved;

    uint64_t kind = GUARD(any_stamp_spoils_ring) ? EMBERQ_STAMP_INNER : EMBERQ_STAMP_LEAD;

    return found == 0 && ring_find_stamp(ring, *end, *limit, kind) == *limit;
}

void region_close(struct file *file, const struct region *region, const uint64_t *reserved)
{
    bool is_ring = region->index < EMBERQ_RINGS;
    uint64_t end = 0;
    uint64_t limit = 0;

    if (is_ring && !find_clean_end(&region->ring, reserved, &end, &limit)) {
        region_abandon(region, limit);
    } else {
        if (is_ring)
            store_seq_cst(&region->ring.counters->tail, end);
        STEP(region_closing);
        set_phase(region->shared, 0, EMBERQ_REGION_CLOSED);
    }
    file_announce(file, CHANGE_NOTED);
}

void region_close_unused(struct file *file, const struct region *region)
{
    uint64_t tail = region->index < EMBERQ_RINGS ? load_seq_cst(&region->ring.counters->tail) : 0;

    region_close(file, region, &tail);
}

static bool ring_is_spent(struct file *file, const struct ring *ring)
{
    uint64_t head = load_seq_cst(&ring->counters->head);
    uint64_t freed = ring_reclaim(file, ring);

    if (position_before(freed, load_seq_cst(&ring->counters->tail)))
        return false;

    /* A dead port's GPU can publish past `tail`. A reader that has read there must lose. */
    return ring->phase != EMBERQ_REGION_ABANDONED || !GUARD(retiring_moves_head) ||
           (freed == position_of(head) &&
            ring_claim(file->shared->holds, ring, head, freed + POSITION_STEP, 0));
}

static bool has_messages(struct file *file, const struct region *region)
{
    if (region->index < EMBERQ_RINGS)
        return !ring_is_spent(file, &region->ring);
    return region->kind == REGION_TRAY && tray_is_used(&region->tray);
}

bool region_retire(struct file *file, const struct region *region)
{
    if (region_phase(region->state) == EMBERQ_REGION_OPEN || has_messages(file, region))
        return false;
    set_phase(region->shared, region_phase(region->state), EMBERQ_REGION_FREE); /* [visit] */
    STEP(region_retired);
    file_announce(file, CHANGE_NOTED);
    return true;
}

void region_forget(struct file *file, uint32_t index)
{
    set_phase(&file->shared->regions[index], 0, EMBERQ_REGION_FREE);
}
