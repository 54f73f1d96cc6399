#include "tend.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/hold.h"
#include "core/region.h"
#include "core/step.h"
#include "queue.h"
#include "stale.h"

/* For one sweep of one queue. Each takes a few milliseconds. */
#define READ_BYTES (2ULL << 20)
#define PUNCH_BYTES (8ULL << 20)

struct round {
    struct file *file;
    struct tending *tending;
    uint64_t to_read;
    uint64_t to_punch;
};

/* Goes on from `*punched` as far as this round may. False if the system refuses. */
static bool punch_some(struct round *round, struct extent extent, uint64_t *punched)
{
    uint64_t end = extent.end;

    if (extent.start < *punched)
        extent.start = *punched;
    if (extent.start < end && round->to_punch) {
        extent.end = lesser(end, align_region(extent.start + round->to_punch));
        if (!file_punch(round->file, extent))
            return false;
        round->to_punch -= lesser(round->to_punch, extent.end - extent.start);
        *punched = extent.start = extent.end;
    }
    round->tending->is_busy |= extent.start < end;
    return true;
}

/*
 * Punches what no record of an abandoned ring lies in. A reader that saw the ring before `tail` was
 * final may be beyond it, with a message that the GPU has published since. So it must have left,
 * and a client that announces no visits may be such a reader for as long as it has its seat.
 */
static void punch_slack(struct round *round, const struct region *region)
{
    const struct ring *ring = &region->ring;
    uint64_t *punched = &round->tending->progress[region->index].punched;
    uint64_t freed = position_of(load_seq_cst(&ring->counters->freed)); /* [visit] */

    if (!file_shows_all_visits(round->file) || file_is_visited(round->file, region->index))
        return;

    uint64_t head = position_of(load_seq_cst(&ring->counters->head));
    uint64_t tail = position_of(load_seq_cst(&ring->counters->tail));
    uint64_t used = EMBERQ_BYTES((position_before(tail, head) ? head : tail) - freed);
    uint64_t start = EMBERQ_BYTES(freed) & (ring->size - 1);
    uint64_t wrapped = start + used > ring->size ? start + used - ring->size : 0;
    uint64_t base = region->offset;

    punch_some(round, (struct extent){base + wrapped, base + start}, punched);
    punch_some(round, (struct extent){base + start + used, base + region->length}, punched);
}

static int tend_ring(struct round *round, struct region *region)
{
    struct watch *watch = &round->tending->watches[region->index];

    /* A reader gives up freeing if moves keep spoiling its scan, and a kernel cannot. */
    ring_reclaim(round->file, &region->ring);

    int error = watch_look(watch, round->file, region, &round->to_read);

    if (error || watch->is_behind)
        return error;
    if (region_is_inherited(region) ||
        (region->ring.phase == EMBERQ_REGION_ABANDONED &&
         position_before(watch->end, load_seq_cst(&region->ring.counters->tail)))) {
        region_abandon(region, watch->end);
        round->tending->progress[region->index].punched = 0;
        file_announce(round->file, CHANGE_NOTED);
    }
    return 0;
}

/* A daemon of release 0.1.0 leaves a retired entry as it is, and may give its extent to another. */
static bool remains_stand(const struct queue *queue, uint32_t index, struct extent *extent)
{
    const struct file *file = &queue->mapping->file;

    if (!file_extent(file, index, extent) || extent->end > queue->length)
        return false;
    for (uint32_t other = 1; other < EMBERQ_REGIONS; other++) {
        const struct region *region = file->regions[other];

        if (region && region->offset < extent->end &&
            extent->start < region->offset + region->length)
            return false;
    }
    return true;
}

/*
 * A GPU may go on writing to an abandoned extent, so a queue never uses that again. In a log it can
 * only cost lines.
 */
static void punch_remains(struct round *round, const struct queue *queue, uint32_t index)
{
    struct progress *progress = &round->tending->progress[index];
    uint32_t phase = region_remains(load_seq_cst(&round->file->shared->regions[index].state));
    bool is_log = header_is_log(&queue->header);
    struct extent extent;

    if (phase && remains_stand(queue, index, &extent)) {
        if (progress->is_spare || (!progress->punched && file_is_visited(round->file, index)))
            return;
        progress->cannot_punch = !punch_some(round, extent, &progress->punched);
        if (progress->cannot_punch && (is_log || phase == EMBERQ_REGION_CLOSED)) {
            progress->is_spare = is_log || file_shows_all_visits(round->file);
            return;
        }
        if (!progress->cannot_punch && progress->punched < extent.end)
            return;
        STEP(region_punched);
    }
    if (phase)
        region_forget(round->file, index);
    *progress = (struct progress){0};
}

static int tend_entry(struct round *round, const struct queue *queue, uint32_t index)
{
    struct tending *tending = round->tending;
    struct region *region;
    int error = file_region(round->file, index, &region);

    if (region && index < EMBERQ_RINGS && !(error = tend_ring(round, region)))
        error = file_region(round->file, index, &region);
    if (!error && region && !header_is_log(&queue->header) && region_retire(round->file, region)) {
        tending->progress[index] = (struct progress){0};
        error = file_region(round->file, index, &region);
    }
    if (error)
        return error;
    if (!region) {
        if (index < EMBERQ_RINGS)
            watch_clear(&tending->watches[index]);
        punch_remains(round, queue, index);
    } else if (index < EMBERQ_RINGS && tending->watches[index].is_behind) {
        tending->is_counting = tending->is_busy = true;
    } else if (index < EMBERQ_RINGS && region->ring.phase == EMBERQ_REGION_ABANDONED) {
        punch_slack(round, region);
    }
    return 0;
}

int tend_regions(struct queue *queue)
{
    struct tending *tending = queue->tending;
    struct round round = {&queue->mapping->file, tending, READ_BYTES, PUNCH_BYTES};
    int error = 0;

    tending->is_counting = tending->is_busy = false;
    if (!punch_some(&round, tending->scrap, &tending->scrap.start))
        tending->scrap = (struct extent){0};
    for (uint32_t index = 1; !error && index < EMBERQ_REGIONS; index++)
        if (file_has_used(round.file, index))
            error = tend_entry(&round, queue, index);
    if (!error && header_takes_calls(&queue->header))
        error = stale_drop(queue);
    if (round.to_punch < PUNCH_BYTES)
        queue_recharge(queue);
    return error;
}

void tend_scrap(struct queue *queue, struct extent extent)
{
    struct tending *tending = queue->tending;

    if (tending->scrap.start < tending->scrap.end)
        file_punch(&queue->mapping->file, tending->scrap);
    tending->scrap = extent;
    tending->is_busy = true;
}

static bool is_retired(const struct queue *queue, uint32_t index)
{
    return region_remains(load_relaxed(&queue->mapping->file.shared->regions[index].state));
}

uint32_t tend_find_spare(const struct queue *queue, bool is_ring, uint64_t size, uint64_t slots)
{
    const struct emberq_region *entries = queue->mapping->file.shared->regions;

    for (uint32_t index = region_first(is_ring); index < region_end(is_ring); index++)
        if (queue->tending->progress[index].is_spare && is_retired(queue, index) &&
            load_relaxed(&entries[index].size) == size &&
            (!slots || load_relaxed(&entries[index].key) == slots))
            return index;
    return 0;
}

uint32_t tend_find_entry(const struct queue *queue, bool is_ring)
{
    const struct emberq_region *entries = queue->mapping->file.shared->regions;
    uint32_t last_resort = 0;

    for (uint32_t index = region_first(is_ring); index < region_end(is_ring); index++) {
        uint64_t state = load_relaxed(&entries[index].state);

        if (region_phase(state) == EMBERQ_REGION_FREE && !region_remains(state))
            return index;
        if (region_remains(state) && queue->tending->progress[index].cannot_punch)
            last_resort = index;
    }
    return last_resort;
}

/* The extent that starts first at or after `offset`. What is retired matters only to clients. */
static bool next_extent(const struct queue *queue, uint64_t offset, struct extent *next)
{
    const struct file *file = &queue->mapping->file;

    next->start = UINT64_MAX;
    for (uint32_t index = 1; index < EMBERQ_REGIONS; index++) {
        const struct region *region = file->regions[index];
        struct extent extent = {0};

        if (region)
            extent = (struct extent){region->offset, region->offset + region->length};
        else if (!queue->mapping->occupants || !is_retired(queue, index) ||
                 !remains_stand(queue, index, &extent))
            continue;
        if (extent.start >= offset && extent.start < next->start)
            *next = extent;
    }
    return next->start != UINT64_MAX;
}

int tend_trim(struct queue *queue, void *unused)
{
    struct file *file = &queue->mapping->file;
    uint64_t end = header_file_length(&queue->header);

    (void)unused;
    for (struct extent next; next_extent(queue, end, &next); end = next.end)
        if (next.start > end)
            file_punch(file, (struct extent){end, next.start});

    /* Offsets are used again only once no client is left that could still have them mapped. */
    if (end < queue->length && queue->mapping->occupants)
        file_punch(file, (struct extent){end, queue->length});
    else if (end < queue->length && ftruncate(file->fd, (off_t)end) == 0)
        queue->length = end;
    queue_recharge(queue);
    return 0;
}

void tending_free(struct tending *tending)
{
    for (uint32_t ring = 0; tending && ring < EMBERQ_RINGS; ring++)
        watch_clear(&tending->watches[ring]);
    free(tending);
}
