#include "core/hold.h"

#include "core/bell.h"
#include "core/step.h"

/* Moves hardly spoil this many scans in a row. If they do, the next sweep tries again. */
#define RECLAIM_TRIES 10000

bool hold_read(const struct file *file, uint32_t hold, struct range *range)
{
    const struct emberq_hold *shared = &file->shared->holds[hold];
    uint64_t claim = load_seq_cst(&shared->claim);

    if (claim_phase(claim) == EMBERQ_CLAIM_TRYING) {
        STEP(hold_found_trying);

        /* A winner is named by `head` until it has been marked, so look in that order. */
        uint64_t head = load_seq_cst(&file->shared->counters[claim_ring(claim)].head);

        if (head == (position_of(claim) | hold) || !GUARD(head_names_winner))
            claim ^= EMBERQ_CLAIM_TRYING ^ EMBERQ_CLAIM_WON;
        else if (GUARD(claim_is_read_again))
            claim = load_seq_cst(&shared->claim);
    }
    range->start = position_of(load_acquire(&shared->start)); /* [hold] */
    range->end = position_of(claim);
    range->ring = claim_ring(claim);
    return claim_phase(claim) == EMBERQ_CLAIM_WON && position_before(range->start, range->end);
}

/* `head` comes first: whoever moved it there had announced its hold by then. */
static uint64_t lowest_in_use(const struct file *file, const struct ring *ring, uint64_t freed)
{
    uint64_t head = position_of(load_seq_cst(&ring->counters->head)); /* [head] */
    uint64_t lowest = head;
    uint32_t holds = file_holds(file);

    for (uint32_t index = 1; index < holds; index++) {
        const struct emberq_hold *hold = &file->shared->holds[index];
        uint64_t claim = load_acquire(&hold->claim); /* [hold] */

        STEP(reclaim_hold_read);
        if (!claim || claim_ring(claim) != ring->index)
            continue;

        uint64_t start = position_of(load_acquire(&hold->start)); /* [hold] */

        /* One that starts in freed space was announced too late to win. */
        if (position_before(start, lowest) && !position_before(start, freed))
            lowest = start;
    }
    if (!GUARD(head_before_holds) && lowest == head)
        return position_of(load_seq_cst(&ring->counters->head));
    return lowest;
}

uint64_t ring_reclaim(struct file *file, const struct ring *ring)
{
    uint64_t freed = load_acquire(&ring->counters->freed); /* [freed] */

    for (int tries = 0; tries < RECLAIM_TRIES; tries++) {
        uint64_t moves = load_seq_cst(&file->shared->moves);
        uint64_t lowest = lowest_in_use(file, ring, freed);

        /* A range that went to a hold behind the scan may have been missed [moves]. */
        if (GUARD(reclaim_counts_moves) && load_seq_cst(&file->shared->moves) != moves)
            continue;
        STEP(reclaim_scanned);
        if (!position_before(freed, lowest))
            break;
        if (compare_swap(&ring->counters->freed, &freed, lowest)) /* [freed] */
            return lowest;
    }
    return freed;
}

void ring_released(struct file *file, const struct ring *ring)
{
    if (ring->index == 0) {
        bell_ring_next(&file->shared->writable);
        return;
    }

    /* Or two consumers who clear their holds at once could each still see the other's. */
    if (GUARD(fence_after_clear))
        fence_full(); /* [clear] */
    ring_reclaim(file, ring);
}
