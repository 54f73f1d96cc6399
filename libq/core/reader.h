/*
 * Taking messages: from orphans first, then from the rings in turn. Nothing here waits.
 *
 * Every ring is read in the same three steps, by pops and acquires alike.
 *
 *   look     Read `head`, then the records there. A pop copies them now, before it owns them.
 *   claim    Move `head` past them. If it had not moved, nobody can have overwritten them.
 *   release  Let the ring's room go: a pop at once, and an acquire when it is settled.
 *
 * Whatever is read after its claim is claimed into a hold, which keeps the bytes until the release.
 * A single pop first tries the short path of emberq/detail/short_path.h, and then
 * reader_pop_from(), which has the same look, for any ring. They leave anything unusual to
 * reader_take().
 */
#pragma once

#include <errno.h>

#include "core/holdings.h"
#include "core/look.h"
#include "core/sources.h"
#include "core/step.h"

/* Beside the errors: the stream cannot end while this reader holds what it does. */
#define READER_HOLDS_REST (-1000)

/* Choices that change a reader's speed, and nothing else. api/pace.c makes them. */
struct habits {
    size_t copy_first_max;    /* a longer message is claimed first, and so never copied in vain */
    uint64_t unwatched_until; /* where the short path closes, so that the pace can be checked */
    bool takes_over;          /* the cache lines of what it pops from the host ring */
    bool looks_ahead;         /* at the cache line behind the next header */
    bool strides;             /* over records of one size, without waiting for their headers */
};

struct reader {
    struct file *file;
    struct habits habits;
    struct emberq_short_reader *path; /* with the host ring's head, as this reader last saw it */
    uint32_t next_ring;               /* among the sources' rings */
    struct holdings holdings;
    struct sources sources;
};

void reader_init(struct reader *reader, struct file *file, uint32_t seat,
                 struct emberq_short_reader *path);

/*
 * Returns how many messages it took, all from one source. -EAGAIN: none is waiting. -EPIPE: the
 * stream has ended. In place, each message counts against the capacity with its size rounded up
 * to 16.
 */
int reader_take(struct reader *reader, struct want *want);

/* The same for a server, with a short way to one message in place from the host ring. */
int reader_take_soon(struct reader *reader, struct want *want);

/* What reader_take() returns when it has found nothing. */
int reader_why_none(struct reader *reader);

/* The two parts of reader_take(), for use after sources_refresh(). */
int reader_take_orphans(struct reader *reader, struct want *want);
int reader_take_from(struct reader *reader, uint32_t index, struct want *want);

/*
 * The claim: moves a ring's head from `head` to `end`, and names `hold` there as the winner, or 0.
 * The hold must have been this seat's before `head` was read. Whoever loses with a hold has kept
 * `freed` back for a moment, and calls ring_released().
 */
ALWAYS_INLINE bool ring_claim(struct emberq_hold *holds, const struct ring *ring, uint64_t head,
                              uint64_t end, uint32_t hold)
{
    uint32_t previous = head & EMBERQ_TAG_MASK;

    STEP(take_read);
    if (hold) {
        hold_announce(&holds[hold], ring->index, position_of(head), end);
        STEP(claim_announced);
    }
    if (GUARD(previous_winner_is_marked) && unlikely(previous != hold && previous)) {
        hold_mark_won(&holds[previous], ring->index, position_of(head));
        STEP(previous_marked);
    }
    if (likely(compare_swap(&ring->counters->head, &head, end | hold))) { /* [head] */
        if (hold)
            STEP(claim_won);
        return true;
    }
    STEP(claim_lost);
    if (hold)
        hold_clear(&holds[hold]);
    return false;
}

/* Releases what was copied before its claim. For the host ring, the caller rings `writable`. */
ALWAYS_INLINE void reader_release(struct reader *reader, struct emberq_hold *holds,
                                  const struct ring *ring, uint64_t start, uint64_t end,
                                  uint32_t hold, uint64_t count)
{
    struct emberq_seat *seat = reader->holdings.seat;

    if (ring->index == 0)
        reader->path->head = end;
    if (hold) {
        ring_take_lines_over(ring, start, end);
        hold_clear(&holds[hold]);
    }
    STEP(take_acknowledged);
    tally(&seat->popped, count);
    if (ring->index == 0)
        return;
    tally(&seat->from_ports, count);

    /* If all before these records is free, no hold is in the way, and no scan is needed. */
    if (!compare_swap(&ring->counters->freed, &start, end) && /* [freed] */
        GUARD(failed_release_scans))
        ring_reclaim(reader->file, &reader->file->regions[ring->index]->ring);
}

/* For one who polls: so that a message's second cache line does not come only after its first. */
ALWAYS_INLINE void reader_look_ahead(const struct reader *reader, const struct ring *ring,
                                     uint64_t position)
{
    if (reader->habits.looks_ahead)
        __builtin_prefetch((const char *)ring_record(ring, position) + CACHE_LINE);
}

/* The calls below end as the short path does, or with this. */
#define READER_HOST_IS_NEXT (-1)

/*
 * One copied message. `head` is the ring's, read after `hold` became the spare. Only a message that
 * is not short is claimed into that. For the host ring, the caller rings `writable`.
 */
ALWAYS_INLINE int reader_pop_from(struct reader *reader, const struct file *file,
                                  const struct ring *ring, uint64_t head, uint32_t hold,
                                  struct emberq_short_want want)
{
    const struct emberq_short_ring view = ring_short(ring);
    struct emberq_hold *holds = file->shared->holds;
    uint64_t start = position_of(head);
    size_t size = 0;
    int outcome = emberq_short_look(&view, start, want, &size);
    uint64_t end = start + position_span(size);

    if (unlikely(outcome != EMBERQ_SHORT_DONE))
        return ring_has_passed(ring, start) ? EMBERQ_SHORT_DECLINED : outcome;
    if (size <= EMBERQ_SHORT_MESSAGE)
        hold = 0;
    if (unlikely(!ring_claim(holds, ring, head, end, hold)))
        return EMBERQ_SHORT_LOST;
    if (want.size)
        *want.size = size;
    reader->path->streak++;
    reader_release(reader, holds, ring, start, end, hold, 1);
    return EMBERQ_SHORT_DONE;
}

/* Whether nobody else has moved the host ring's head since this reader last saw it. */
ALWAYS_INLINE bool reader_is_at_head(const struct reader *reader)
{
    fence_acquire(); /* [recheck] */
    return position_of(load_relaxed(&reader->file->host.counters->head)) == reader->path->head;
}

/*
 * For when the host ring is next. It has rung `writable` where that is due. If that ring is the
 * only source, it opens the short path.
 */
int reader_pop_host(struct reader *reader, void *buffer, size_t capacity, size_t exact,
                    size_t *size);

/* Only from a ring that is as it was last looked up, and has no holes. */
ALWAYS_INLINE int reader_pop_port(struct reader *reader, const struct file *file,
                                  const struct region *region, struct emberq_short_want want)
{
    int outcome = EMBERQ_SHORT_DECLINED;

    if (unlikely(!region || region->ring.phase == EMBERQ_REGION_ABANDONED))
        return outcome;
    file_visit(file, region->index);

    uint64_t head = load_acquire(&region->ring.counters->head); /* [head] */

    if (likely(load_seq_cst(&region->shared->state) == region->state)) { /* [region], [visit] */
        const struct ring ring = region->ring;

        STEP(region_visited);
        want.most = lesser(want.most, lesser(EMBERQ_SHORT_MESSAGE, ring.max_message));
        outcome = reader_pop_from(reader, file, &ring, head, 0, want);
    }
    file_end_visit(file);
    return outcome;
}

/* From the next port's ring. It passes the host ring only if that is empty. */
ALWAYS_INLINE int reader_pop_next_port(struct reader *reader, const struct file *file,
                                       struct emberq_short_want want)
{
    const struct emberq_counters *host = file->host.counters;
    uint32_t next = reader->next_ring;

    if (unlikely(!sources_are_rings(&reader->sources, file)))
        return EMBERQ_SHORT_DECLINED;
    if (next == 0 || next >= reader->sources.ring_count) {
        if (position_of(load_relaxed(&host->head) ^ load_relaxed(&host->tail)))
            return READER_HOST_IS_NEXT;
        next = 1;
    }

    int outcome = reader_pop_port(reader, file, file->regions[reader->sources.rings[next]], want);

    reader->next_ring = next + (outcome == EMBERQ_SHORT_DONE || outcome == EMBERQ_SHORT_EMPTY);
    return outcome;
}
