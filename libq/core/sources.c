#include "core/sources.h"

#include "core/seal.h"

void sources_init(struct sources *sources, struct file *file)
{
    *sources = (struct sources){.file = file, .has_orphans = true};
}

int sources_refresh(struct sources *sources)
{
    struct file *file = sources->file;
    uint64_t changes = load_seq_cst(&file->shared->changes); /* [changes] */

    if (sources->known && changes == sources->changes)
        return 0;
    if ((changes - sources->changes) % CHANGE_NOTED)
        memset(sources->trails, 0, sizeof sources->trails);
    sources->changes = changes;
    sources->has_orphans = true;
    sources->has_open_port = false;
    sources->sealed = seal_is_set(file);
    sources->ring_count = 1;
    sources->tray = EMBERQ_RINGS;

    int error = file_fate(file);

    for (uint32_t index = 1, rings = file_rings(file); !error && index < rings; index++) {
        struct region *region;

        error = file_region(file, index, &region);
        if (!region)
            continue;
        sources->rings[sources->ring_count++] = index;
        sources->has_open_port |= region->ring.phase == EMBERQ_REGION_OPEN;
    }
    sources->known = !error;
    return error;
}

static bool is_orphan(const uint64_t *owner)
{
    return owner_who(load_acquire(owner)) == EMBERQ_OWNER_ORPHAN; /* [owner] */
}

/* One return costs one look. Several start a new search. */
static struct emberq_entry *follow_trail(struct trail *trail, const struct tray *tray)
{
    uint64_t returns = load_acquire(&tray->shared->returns); /* [owner] */
    struct emberq_entry *before = tray_entry(tray, trail->returns);
    struct emberq_entry *last = tray_entry(tray, returns);
    struct emberq_entry *found;

    if (returns != trail->returns && (returns_count(returns) - returns_count(trail->returns) > 1 ||
                                      (before != last && is_orphan(&before->owner))))
        trail->search.step = 0;
    trail->returns = returns;
    while ((found = tray_search(tray, &trail->search)) && !is_orphan(&found->owner))
        trail->search.step++;
    if (is_orphan(&last->owner) &&
        (!found || load_relaxed(&last->ticket) < load_relaxed(&found->ticket)))
        return last;
    return found;
}

/* The earliest orphan of whichever ring has the first one in the table; 0 if there is none. */
static uint32_t find_orphaned_hold(const struct file *file)
{
    uint32_t best = 0;
    struct range earliest = {0};

    for (uint32_t hold = 1, holds = file_holds(file); hold < holds; hold++) {
        struct range range;

        if (!is_orphan(&file->shared->holds[hold].owner))
            continue;
        hold_read(file, hold, &range);
        if (!best ||
            (range.ring == earliest.ring && position_before(range.start, earliest.start))) {
            best = hold;
            earliest = range;
        }
    }
    return best;
}

/* Trays first: what is in a tray was taken before what its owner still had in a hold. */
int sources_find_orphan(struct sources *sources, struct orphan *orphan)
{
    if (!sources->has_orphans)
        return 0;
    for (; sources->tray < file_regions(sources->file); sources->tray++) {
        const struct emberq_region *shared = &sources->file->shared->regions[sources->tray];
        struct trail *trail = &sources->trails[sources->tray - EMBERQ_RINGS];
        uint64_t state = load_relaxed(&shared->state);
        const struct tray *tray;

        if (state == trail->cold_in && load_relaxed(&shared->returns) == trail->returns)
            continue;

        int error = file_tray(sources->file, sources->tray, &tray);

        if (error)
            return error;
        if (!tray || tray->index == sources->own_tray)
            continue;

        struct emberq_entry *entry = follow_trail(trail, tray);

        trail->cold_in = entry ? 0 : state;
        if (entry) {
            *orphan = (struct orphan){tray, entry - tray->entries};
            return 1;
        }
    }
    *orphan = (struct orphan){NULL, find_orphaned_hold(sources->file)};
    sources->has_orphans = orphan->index;
    return sources->has_orphans;
}

/* A pad or a dead port's hole counts too: only a pop gets `head` past it, and frees its room. */
static bool ring_is_ready(const struct ring *ring)
{
    struct walk walk = walk_begin(ring);

    if (!position_before(walk.position, walk.limit))
        return false;
    speculation_begin();

    bool stamped = ring_is_stamped(ring, walk.position);

    speculation_end();
    return stamped || ring->phase == EMBERQ_REGION_ABANDONED ||
           ring_has_passed(ring, walk.position);
}

bool sources_are_ready(struct sources *sources)
{
    struct orphan orphan;
    bool ready = sources_refresh(sources) || sources_find_orphan(sources, &orphan);

    for (uint32_t index = 0; !ready && index < sources->ring_count; index++) {
        const struct ring *ring;

        ready =
            file_ring(sources->file, sources->rings[index], &ring) || (ring && ring_is_ready(ring));
    }
    file_end_visit(sources->file);
    return ready || (sources->sealed && stream_has_ended(sources->file));
}

enum wake sources_wake(const struct sources *sources)
{
    const struct emberq_counters *host = sources->file->host.counters;

    if (GUARD(nap_with_port) && sources->has_open_port)
        return WAKE_IMPOSSIBLE;
    if (GUARD(nap_in_flight) && load_seq_cst(&host->tail) != position_of(load_seq_cst(&host->head)))
        return WAKE_LIKELY; /* a push is under way, or the queue is sealed */
    return WAKE_CERTAIN;
}
