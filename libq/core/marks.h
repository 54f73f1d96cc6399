/*
 * Finding the tickets that the device has settled, at a cost that the prefetch does not change.
 *
 *   late: t1 t4      t7      t8 t9 t10 t11 t12 ...        next_ticket
 *   drawn, and not   oldest  no mark   marked  not drawn
 *   settled yet
 *
 * The device draws tickets in order, so marks are read in order, up to the first ticket that has
 * none. That one may have been drawn all the same, since a pop leaves no mark until it is done. So
 * each look searches a little further behind it, and any mark there moves it to the late list. Long
 * jobs go there too, and each look goes a little further round that list.
 */
#pragma once

#include "core/filler.h"

/* How many marks one look may read in vain, in the search and in the late list each. */
#define MARKS_GLANCE 64
#define MARKS_THOROUGH 65536

#define MARK_NONE 4 /* beside the EMBERQ_MARK_* */

struct marks {
    const struct filler *filler;
    const uint64_t *words;
    uint64_t oldest; /* the tickets before it are settled, late or void */
    uint64_t drawn;  /* those before it are known to have been drawn */
    uint64_t search; /* how far behind `oldest` the search has come */
    uint64_t *late;  /* a ring of tickets, with as many places as the tray has slots */
    uint32_t late_first;
    uint32_t late_count;
    uint64_t reads; /* of marks, so far */
};

/* For a new tray. False if there is no memory. */
bool marks_init(struct marks *marks, const struct filler *filler);
void marks_free(struct marks *marks);

/* What the device has said about a ticket, or MARK_NONE. */
static inline uint64_t marks_read(struct marks *marks, uint64_t ticket)
{
    uint64_t mark = load_acquire(&marks->words[filler_slot(marks->filler, ticket)]); /* [mark] */

    marks->reads++;
    return mark >> 2 == ticket || (mark && !GUARD(mark_names_ticket)) ? mark & 3 : MARK_NONE;
}

/* Finds up to `capacity` marks that settle a ticket, each only once, and returns how many. */
uint32_t marks_collect(struct marks *marks, uint64_t *found, uint32_t capacity, uint32_t effort);
