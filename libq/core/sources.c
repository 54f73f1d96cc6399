#include "core/sources.h"

#include "core/bell.h"
#include "core/survey.h"

int sources_refresh(struct sources *sources)
{
    struct view *view = sources->view;
    uint64_t changes = load_seq_cst(&view->shared->changes); /* [changes] */

    if (sources->known && changes == sources->changes)
        return 0;
    *sources = (struct sources){
        .view = view,
        .changes = changes,
        .has_orphans = true,
        .sealed = view_is_sealed(view),
        .turn = sources->turn,
        .cursor.skipped = sources->cursor.skipped,
    };

    int error = view_fate(view);

    for (uint32_t index = 0, rings = view_rings(view); !error && index < rings; index++) {
        struct region *ring;
        uint64_t state;

        error = view_region(view, index, &ring, &state);
        if (!ring)
            continue;
        sources->rings[sources->ring_count++] = index;
        sources->has_open_port |= index && region_phase(state) == EMBERQ_REGION_OPEN;
    }
    sources->known = !error;
    return error;
}

/*
 * Slots are in the order of their tickets from `committed` on, but for those that have stayed for
 * more than a lap. A first round takes these, a second the rest.
 */
static bool find_in_tray(struct tray_cursor *cursor, const struct region *tray)
{
    if (cursor->step == 0)
        cursor->first = load_acquire(&tray->shared->committed);
    for (; cursor->step < 2 * tray->key; cursor->step++) {
        const struct emberq_entry *entry = tray_entry(tray, cursor->first + cursor->step);

        if (owner_who(load_acquire(&entry->owner)) != EMBERQ_OWNER_ORPHAN)
            continue;

        bool old = load_relaxed(&entry->ticket) + tray->key < cursor->first;

        if (old == (cursor->step < tray->key))
            return true;
    }
    return false;
}

int tray_cursor_find(struct tray_cursor *cursor, struct view *view, struct orphan *orphan)
{
    if (cursor->region < EMBERQ_RINGS)
        cursor->region = EMBERQ_RINGS;
    for (; cursor->region < view_regions(view); cursor->region++, cursor->step = 0) {
        struct region *tray;
        int error = view_region(view, cursor->region, &tray, NULL);

        if (error)
            return error;
        if (tray && cursor->region != cursor->skipped && find_in_tray(cursor, tray)) {
            *orphan = (struct orphan){tray, cursor->first + cursor->step};
            return 1;
        }
    }
    return 0;
}

/* The earliest orphan of whichever ring has the first one in the table; 0 if there is none. */
static uint32_t find_orphaned_hold(const struct view *view)
{
    uint32_t best = 0;
    struct range earliest = {0};

    for (uint32_t hold = 1, holds = view_holds(view); hold < holds; hold++) {
        struct range range;

        if (owner_who(load_acquire(&view->shared->holds[hold].owner)) != EMBERQ_OWNER_ORPHAN)
            continue;
        hold_read(view, hold, &range);
        if (!best ||
            (range.ring == earliest.ring && position_before(range.start, earliest.start))) {
            best = hold;
            earliest = range;
        }
    }
    return best;
}

int sources_find_orphan(struct sources *sources, struct orphan *orphan)
{
    if (!sources->has_orphans)
        return 0;

    /* Trays first: what is in a tray was taken before what its owner still had in a hold. */
    int found = tray_cursor_find(&sources->cursor, sources->view, orphan);

    if (found)
        return found;
    *orphan = (struct orphan){NULL, find_orphaned_hold(sources->view)};
    if (orphan->index)
        return 1;
    sources->has_orphans = false;
    sources->plain = sources->ring_count == 1;
    return 0;
}

/* A pad or a dead port's hole counts too: only a pop gets `head` past it, and frees its room. */
static bool ring_is_ready(struct view *view, uint32_t index)
{
    struct region *ring;
    uint64_t state;

    if (view_region(view, index, &ring, &state) < 0)
        return true;
    if (!ring)
        return false;

    struct walk walk = walk_begin(ring, state);

    if (!position_before(walk.position, walk.limit))
        return false;
    speculation_begin();

    bool stamped = ring_is_stamped(ring, walk.position);

    speculation_end();
    return stamped || walk.phase == EMBERQ_REGION_ABANDONED || ring_has_passed(ring, walk.position);
}

bool sources_are_ready(struct sources *sources)
{
    struct orphan orphan;

    if (sources_refresh(sources) || sources_find_orphan(sources, &orphan))
        return true;
    for (uint32_t index = 0; index < sources->ring_count; index++)
        if (ring_is_ready(sources->view, sources->rings[index]))
            return true;
    return sources->sealed && survey_has_ended(sources->view);
}

int64_t sources_longest_nap(const struct sources *sources)
{
    const struct emberq_counters *host = sources->view->host.counters;

    if (GUARD(nap_with_port) && sources->has_open_port)
        return NAP_WITH_PORT_NS;
    if (GUARD(nap_in_flight) && load_seq_cst(&host->tail) != position_of(load_seq_cst(&host->head)))
        return NAP_IN_FLIGHT_NS; /* a push is under way, or the queue is sealed */
    return -1;
}
