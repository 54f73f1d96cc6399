#include "core/seal.h"

#include "core/bell.h"
#include "core/hold.h"
#include "core/step.h"

void seal_count(struct file *file)
{
    uint32_t seals = load_relaxed(&file->shared->seals);

    while (seals < file->header.producers && !compare_swap(&file->shared->seals, &seals, seals + 1))
        continue;
    STEP(seal_counted);
    seal_complete(file);
    file_announce(file, CHANGE_NOTED);
    bell_wake(&file->shared->writable);
}

void seal_complete(struct file *file)
{
    if (load_seq_cst(&file->shared->seals) >= file->header.producers)
        fetch_or(&file->host.counters->tail, EMBERQ_TAIL_SEALED); /* [seal] */
}

/* No message is in it, and no host push is under way. */
static bool ring_is_drained(const struct ring *ring)
{
    struct walk walk = walk_begin(ring);
    uint64_t position;
    uint32_t size;

    walk.hops &= ring->index != 0;
    if (walk_next(&walk, &position, &size))
        return false;
    return ring->index != 0 || !position_before(walk.position, walk.limit);
}

static bool rings_are_drained(struct file *file)
{
    bool drained = true;

    for (uint32_t index = 0; drained && index < file_rings(file); index++) {
        const struct ring *ring;

        drained = !file_ring(file, index, &ring) && (!ring || ring_is_drained(ring));
    }
    file_end_visit(file);
    return drained;
}

/*
 * To be asked after the rings: a message is in its hold before it leaves its ring. One that moves
 * on from there could slip behind the scan, but not without raising `moves`.
 */
static bool nothing_is_held(struct file *file)
{
    uint64_t moves = load_seq_cst(&file->shared->moves); /* [moves] */
    bool unused = true;
    struct range range;

    for (uint32_t hold = 1; hold < file_holds(file); hold++) {
        if (hold_read(file, hold, &range))
            return false;
        STEP(end_hold_read);
    }
    for (uint32_t index = EMBERQ_RINGS; unused && index < file_regions(file); index++) {
        const struct tray *tray;

        unused = !file_tray(file, index, &tray) && (!tray || !tray_is_used(tray));
    }
    file_end_visit(file);
    return unused &&
           (load_seq_cst(&file->shared->moves) == moves || !GUARD(end_counts_moves)); /* [moves] */
}

bool file_is_empty(struct file *file)
{
    return rings_are_drained(file) && nothing_is_held(file);
}

/* The seal comes first: a port that opens unseen after it finds the seal, and closes [seal]. */
bool stream_rings_have_ended(struct file *file)
{
    if (!seal_is_set(file))
        return false;
    for (uint32_t index = 1; GUARD(open_port_delays_end) && index < file_rings(file); index++)
        if (region_phase(load_seq_cst(&file->shared->regions[index].state)) == EMBERQ_REGION_OPEN)
            return false;
    return rings_are_drained(file);
}

bool stream_has_ended(struct file *file)
{
    if (load_acquire(&file->shared->ended)) /* [ended] */
        return true;
    if (!stream_rings_have_ended(file) || !nothing_is_held(file))
        return false;
    store_release(&file->shared->ended, 1); /* [ended] */
    return true;
}
