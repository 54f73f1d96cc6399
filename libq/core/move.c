#include "core/move.h"

#include <errno.h>

#include "core/step.h"

/* The word that a move stores to in a hold or a tray, or NULL if there is no such end. */
static uint64_t *move_target(struct file *file, uint64_t end, bool source)
{
    uint32_t table = end >> 32;
    uint32_t index = (uint32_t)end;
    struct region *region;

    if (table == 0) {
        struct emberq_hold *hold = &file->shared->holds[index % EMBERQ_HOLDS];

        return source ? &hold->start : &hold->claim;
    }
    if (table < EMBERQ_RINGS || file_region(file, table, &region) < 0 || !region ||
        region->kind != REGION_TRAY)
        return NULL;
    return source ? &tray_entry(&region->tray, index)->owner : &region->shared->committed;
}

/* Both ends stay the seat's own throughout, so this can be repeated any number of times. */
static int move_apply(struct file *file, const struct emberq_move *move)
{
    uint64_t *to = move_target(file, move->to, false);
    uint64_t *from = move_target(file, move->from, true);

    if (!to || !from)
        return -EBADMSG;
    store_release(to, move->to_value); /* [hold], [committed] */
    STEP(move_arrived);
    fetch_add(&file->shared->moves, 1); /* [moves] */
    if (GUARD(moved_entry_is_spent) || !(move->from >> 32))
        store_release(from, /* [hold], [owner] */
                      move->from >> 32 ? load_relaxed(from) | EMBERQ_OWNER_SPENT
                                       : move->from_start);
    STEP(move_departed);
    return 0;
}

void move_run(struct file *file, struct emberq_seat *seat, const struct emberq_move *move)
{
    STEP(move_prepared);
    store_relaxed(&seat->move.from_start, move->from_start);
    store_relaxed(&seat->move.to, move->to);
    store_relaxed(&seat->move.to_value, move->to_value);
    store_release(&seat->move.from, move->from); /* [note] */
    STEP(move_noted);
    move_apply(file, move);
    store_release(&seat->move.from, 0); /* [note] */
    STEP(move_done);
}

int move_resume(struct file *file, struct emberq_seat *seat)
{
    struct emberq_move move = {.from = load_acquire(&seat->move.from)}; /* [note] */

    if (!move.from)
        return 0;
    move.from_start = load_relaxed(&seat->move.from_start);
    move.to = load_relaxed(&seat->move.to);
    move.to_value = load_relaxed(&seat->move.to_value);

    int error = move_apply(file, &move);

    if (!error)
        store_release(&seat->move.from, 0); /* [note] */
    return error;
}
