#include "core/hold.h"

#include <errno.h>

#include "core/bell.h"
#include "core/step.h"

/* Moves hardly spoil this many scans in a row. If they do, the next sweep tries again. */
#define RECLAIM_TRIES 10000

void hold_mark_won(struct view *view, uint32_t ring, uint64_t head)
{
    uint64_t *claim = &view->shared->holds[head & EMBERQ_TAG_MASK].claim;
    uint64_t trying = claim_word(ring, position_of(head), EMBERQ_CLAIM_TRYING);

    if (load_acquire(claim) == trying)
        compare_swap(claim, &trying, claim_word(ring, position_of(head), EMBERQ_CLAIM_WON));
    STEP(previous_marked);
}

bool hold_read(const struct view *view, uint32_t hold, struct range *range)
{
    const struct emberq_hold *shared = &view->shared->holds[hold];
    uint64_t claim = load_seq_cst(&shared->claim);

    if (claim_phase(claim) == EMBERQ_CLAIM_TRYING) {
        STEP(hold_found_trying);

        /* A winner is named by `head` until it has been marked, so look in that order. */
        uint64_t head = load_seq_cst(&view->shared->counters[claim_ring(claim)].head);

        if (head == (position_of(claim) | hold) || !GUARD(head_names_winner))
            claim ^= EMBERQ_CLAIM_TRYING ^ EMBERQ_CLAIM_WON;
        else if (GUARD(claim_is_read_again))
            claim = load_seq_cst(&shared->claim);
    }
    range->start = position_of(load_acquire(&shared->start));
    range->end = position_of(claim);
    range->ring = claim_ring(claim);
    return claim_phase(claim) == EMBERQ_CLAIM_WON && position_before(range->start, range->end);
}

/* `head` comes first: whoever moved it there had announced its hold by then. */
static uint64_t lowest_in_use(const struct view *view, const struct region *ring, uint64_t freed)
{
    uint64_t head = position_of(load_seq_cst(&ring->counters->head)); /* [head] */
    uint64_t lowest = head;
    uint32_t holds = view_holds(view);

    for (uint32_t index = 1; index < holds; index++) {
        const struct emberq_hold *hold = &view->shared->holds[index];
        uint64_t claim = load_acquire(&hold->claim); /* [hold] */

        STEP(reclaim_hold_read);
        if (!claim || claim_ring(claim) != ring->index)
            continue;

        uint64_t start = position_of(load_acquire(&hold->start));

        /* One that starts in freed space was announced too late to win. */
        if (position_before(start, lowest) && !position_before(start, freed))
            lowest = start;
    }
    if (!GUARD(head_before_holds) && lowest == head)
        return position_of(load_seq_cst(&ring->counters->head));
    return lowest;
}

uint64_t ring_reclaim(struct view *view, const struct region *ring)
{
    uint64_t freed = load_acquire(&ring->counters->freed); /* [freed] */

    for (int tries = 0; tries < RECLAIM_TRIES; tries++) {
        uint64_t moves = load_seq_cst(&view->shared->moves);
        uint64_t lowest = lowest_in_use(view, ring, freed);

        /* A range that went to a hold behind the scan may have been missed [moves]. */
        if (GUARD(reclaim_counts_moves) && load_seq_cst(&view->shared->moves) != moves)
            continue;
        STEP(reclaim_scanned);
        if (!position_before(freed, lowest))
            break;
        if (compare_swap(&ring->counters->freed, &freed, lowest)) /* [freed] */
            return lowest;
    }
    return freed;
}

void ring_released(struct view *view, const struct region *ring)
{
    if (ring->index == 0) {
        bell_ring(&view->shared->writable);
        return;
    }

    /* Or two consumers who clear their holds at once could each still see the other's [clear]. */
    if (GUARD(fence_after_clear))
        fence_full();
    ring_reclaim(view, ring);
}

const char *entry_payload(const struct region *tray, const struct emberq_entry *entry, size_t *size)
{
    uint64_t offset = load_relaxed(&entry->offset);

    *size = load_relaxed(&entry->size);
    if (*size > tray->max_message || offset > tray->size || *size > tray->size - offset)
        return NULL;
    return tray->data + EMBERQ_TRAY_ARENA(tray->key) + offset;
}

/* The word that a move stores to in a hold or a tray, or NULL if there is no such place. */
static uint64_t *move_target(struct view *view, uint64_t place, bool source)
{
    uint32_t region = place >> 32;
    uint32_t index = (uint32_t)place;
    struct region *tray;

    if (region == 0) {
        struct emberq_hold *hold = &view->shared->holds[index % EMBERQ_HOLDS];

        return source ? &hold->start : &hold->claim;
    }
    if (region < EMBERQ_RINGS || view_region(view, region, &tray, NULL) < 0 || !tray)
        return NULL;
    return source ? &tray_entry(tray, index)->owner : &tray->shared->committed;
}

/* Both ends stay the seat's own throughout, so this can be repeated any number of times. */
static int move_apply(struct view *view, const struct emberq_move *move)
{
    uint64_t *to = move_target(view, move->to, false);
    uint64_t *from = move_target(view, move->from, true);

    if (!to || !from)
        return -EBADMSG;
    store_release(to, move->to_value); /* [hold], [committed] */
    STEP(move_arrived);
    fetch_add(&view->shared->moves, 1); /* [moves] */
    if (GUARD(moved_entry_is_spent) || !(move->from >> 32))
        store_release(from, move->from >> 32 ? load_relaxed(from) | EMBERQ_OWNER_SPENT
                                             : move->from_start);
    STEP(move_departed);
    return 0;
}

void move_run(struct view *view, struct emberq_seat *seat, const struct emberq_move *move)
{
    STEP(move_prepared);
    store_relaxed(&seat->move.from_start, move->from_start);
    store_relaxed(&seat->move.to, move->to);
    store_relaxed(&seat->move.to_value, move->to_value);
    store_release(&seat->move.from, move->from);
    STEP(move_noted);
    move_apply(view, move);
    store_release(&seat->move.from, 0);
    STEP(move_done);
}

int move_resume(struct view *view, struct emberq_seat *seat)
{
    struct emberq_move move = {.from = load_acquire(&seat->move.from)};

    if (!move.from)
        return 0;
    move.from_start = load_relaxed(&seat->move.from_start);
    move.to = load_relaxed(&seat->move.to);
    move.to_value = load_relaxed(&seat->move.to_value);

    int error = move_apply(view, &move);

    if (!error)
        store_release(&seat->move.from, 0);
    return error;
}
