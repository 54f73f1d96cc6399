#include "core/survey.h"

#include "core/step.h"

/* No message is in it, and no host push is under way. */
static bool ring_is_drained(struct view *view, uint32_t index)
{
    struct region *ring;
    uint64_t state;
    uint64_t position;
    uint32_t size;

    if (view_region(view, index, &ring, &state) < 0)
        return false;
    if (!ring)
        return true;

    struct walk walk = walk_begin(ring, state);

    walk.hops &= index != 0;
    if (walk_next(&walk, &position, &size))
        return false;
    return index != 0 || !position_before(walk.position, walk.limit);
}

static bool rings_are_drained(struct view *view)
{
    for (uint32_t index = 0; index < view_rings(view); index++)
        if (!ring_is_drained(view, index))
            return false;
    return true;
}

bool survey_tray_is_used(const struct region *tray)
{
    for (uint64_t slot = 0; slot < tray->key; slot++)
        if (load_acquire(&tray_entry(tray, slot)->owner) != EMBERQ_OWNER_NONE)
            return true;
    return false;
}

/*
 * To be asked after the rings: a message is in its hold before it leaves its ring. One that moves
 * on from there could slip behind the scan, but not without raising `moves` [moves].
 */
static bool nothing_is_held(struct view *view)
{
    uint64_t moves = load_seq_cst(&view->shared->moves);
    struct range range;

    for (uint32_t hold = 1; hold < view_holds(view); hold++) {
        if (hold_read(view, hold, &range))
            return false;
        STEP(end_hold_read);
    }
    for (uint32_t index = EMBERQ_RINGS; index < view_regions(view); index++) {
        struct region *tray;

        if (view_region(view, index, &tray, NULL) < 0 || (tray && survey_tray_is_used(tray)))
            return false;
    }
    return load_seq_cst(&view->shared->moves) == moves || !GUARD(end_counts_moves);
}

bool survey_is_empty(struct view *view)
{
    return rings_are_drained(view) && nothing_is_held(view);
}

/* The seal comes first: a port that opens unseen after it finds the seal, and closes [seal]. */
bool survey_rings_have_ended(struct view *view)
{
    if (!view_is_sealed(view))
        return false;
    for (uint32_t index = 1; GUARD(open_port_delays_end) && index < view_rings(view); index++)
        if (region_phase(load_seq_cst(&view->shared->regions[index].state)) == EMBERQ_REGION_OPEN)
            return false;
    return rings_are_drained(view);
}

bool survey_has_ended(struct view *view)
{
    if (load_acquire(&view->shared->ended))
        return true;
    if (!survey_rings_have_ended(view) || !nothing_is_held(view))
        return false;
    store_release(&view->shared->ended, 1);
    return true;
}
