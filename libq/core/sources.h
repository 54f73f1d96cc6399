/*
 * Where a consumer's messages can come from: orphans first, then the rings in turn. The list is
 * good for as long as the queue's `changes` stands still, so the usual cost is one load.
 */
#pragma once

#include "core/hold.h"

/* A pass over the trays' orphans, oldest first. */
struct tray_cursor {
    uint32_t region;
    uint32_t skipped; /* a feeder's own tray, whose orphans it knows without a search; or 0 */
    uint64_t first;   /* the ticket that it began at */
    uint64_t step;
};

struct sources {
    struct view *view;
    uint64_t changes;
    bool known;       /* the list has been made */
    bool plain;       /* there is the host ring and nothing else */
    bool has_orphans; /* or may have */
    bool has_open_port;
    bool sealed;
    uint8_t ring_count;
    uint8_t turn;
    uint8_t rings[EMBERQ_RINGS];
    struct tray_cursor cursor;
};

/* A hold, or else a slot of `tray`. */
struct orphan {
    const struct region *tray;
    uint64_t index;
};

ALWAYS_INLINE bool sources_are_plain(const struct sources *sources,
                                     const struct emberq_shared *shared)
{
    return sources->plain && load_acquire(&shared->changes) == sources->changes; /* [changes] */
}

/* Brings the list up to date. Fails once the queue is deleted or damaged. */
int sources_refresh(struct sources *sources);

/* Returns 1 and the orphan that should go out next, or 0. */
int sources_find_orphan(struct sources *sources, struct orphan *orphan);

/* Returns 1 and moves the cursor to the next orphan in a tray, or 0. Start from a zeroed cursor. */
int tray_cursor_find(struct tray_cursor *cursor, struct view *view, struct orphan *orphan);

/* Whether a pop would find a message, the end, an error or something to step over. */
bool sources_are_ready(struct sources *sources);

/*
 * How long a consumer who armed the bell and then found nothing may sleep at a stretch, because
 * something could happen without a wake. Negative: for ever.
 */
int64_t sources_longest_nap(const struct sources *sources);
