/*
 * Where a reader's messages can come from: orphans first, then the rings in turn. The list is good
 * for as long as the queue's `changes` stands still, so the usual cost is one load.
 */
#pragma once

#include "core/bell.h"
#include "core/hold.h"

/* Where one tray may have orphans: ahead of the search, and in the slot that `returns` names. */
struct trail {
    struct search search;
    uint64_t returns; /* the tray's word, as last seen */
    uint64_t cold_in; /* the region's state when the trail last led nowhere, or 0 */
};

struct sources {
    struct file *file;
    uint64_t changes;
    bool known;       /* the list has been made */
    bool has_orphans; /* or may have */
    bool has_open_port;
    bool sealed;
    uint8_t ring_count;
    uint8_t rings[EMBERQ_RINGS];
    uint32_t tray;     /* those before it have no orphans */
    uint32_t own_tray; /* a feeder's, whose orphans it knows without a search; or 0 */
    struct trail trails[EMBERQ_REGIONS - EMBERQ_RINGS];
};

/* An entry of `tray`, or else a hold. */
struct orphan {
    const struct tray *tray;
    uint32_t index;
};

/* Whether the list is up to date, and has only rings. */
ALWAYS_INLINE bool sources_are_rings(const struct sources *sources, const struct file *file)
{
    return !sources->has_orphans &&
           load_acquire(&file->shared->changes) == sources->changes; /* [changes] */
}

void sources_init(struct sources *sources, struct file *file);

/* Brings the list up to date. Fails once the queue is deleted or damaged. */
int sources_refresh(struct sources *sources);

/* Returns 1 and the orphan that should go out next, or 0. It leaves that one's tray visited. */
int sources_find_orphan(struct sources *sources, struct orphan *orphan);

/* Whether a pop would find a message, the end, an error or something to step over. */
bool sources_are_ready(struct sources *sources);

/* For a reader who has armed the bell, and then found nothing. */
enum wake sources_wake(const struct sources *sources);
