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
 * reader_pop_from() is the short path: the three steps for one copied message, inlined. It declines
 * anything unusual, which then goes to reader_take().
 */
#pragma once

#include <errno.h>

#include "core/holdings.h"
#include "core/sources.h"
#include "core/step.h"

#define ANY_SIZE SIZE_MAX

/* Beside the errors: the stream cannot end while this reader holds what it does. */
#define READER_HOLDS_REST (-1000)

/* Choices that change a reader's speed, and nothing else. api/pace.c makes them. */
struct habits {
    size_t copy_first_max; /* a longer message is claimed first, and so never copied in vain */
    bool takes_over;       /* the cache lines of what it pops from the host ring */
    bool looks_ahead;      /* at the cache line behind the next header */
    bool strides;          /* over records of one size, without waiting for their headers */
};

struct reader {
    struct file *file;
    struct habits habits;
    uint64_t host_head; /* as this reader last saw it; any other value shows a rival */
    uint32_t next_ring; /* among the sources' rings */
    struct holdings holdings;
    struct sources sources;
};

/* What is asked for: messages in place, copies in `buffer`, or with neither, just their removal. */
struct want {
    size_t count;
    size_t capacity;
    size_t exact; /* the one size that will do, or ANY_SIZE */
    emberq_message *messages;
    char *buffer;
    size_t *sizes;         /* may be NULL */
    const uint64_t *until; /* NULL, or a position of the ring to stop at */
    size_t refused;        /* after -EMSGSIZE: the size of the message */
};

void reader_init(struct reader *reader, struct file *file, uint32_t seat);

/*
 * Returns how many messages it took, all from one source. -EAGAIN: none is waiting. -EPIPE: the
 * stream has ended. In place, each message counts against the capacity with its size rounded up
 * to 16.
 */
int reader_take(struct reader *reader, struct want *want);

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
        reader->host_head = end | hold;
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

enum popped {
    POPPED,
    POPPED_NONE, /* the ring is empty */
    POP_LOST,    /* to a rival */
    POP_HOST_IS_NEXT,
    POP_DECLINED,
};

/*
 * The short path. `head` is the ring's, read after `hold` became the spare. It takes no message of
 * over `longest` bytes, which is at most the ring's limit, or SHORT_MESSAGE.
 */
ALWAYS_INLINE enum popped reader_pop_from(struct reader *reader, const struct file *file,
                                          struct ring ring, uint64_t head, uint32_t hold,
                                          void *buffer, size_t capacity, size_t *size,
                                          size_t longest)
{
    struct emberq_hold *holds = file->shared->holds;
    uint64_t start = position_of(head);
    struct record record;

    ring.max_message = longest;
    speculation_begin();

    enum record_kind kind = ring_read(&ring, start, &record);
    bool fits = kind == RECORD_MESSAGE && record.size <= capacity;

    if (likely(fits))
        copy_payload(buffer, ring_payload(&ring, start), record.size);
    speculation_end();
    if (unlikely(!fits))
        return kind == RECORD_MISSING && !ring_has_passed(&ring, start) ? POPPED_NONE
                                                                        : POP_DECLINED;
    if (unlikely(!ring_claim(holds, &ring, head, record.next, hold)))
        return POP_LOST;
    if (size)
        *size = record.size;
    reader_release(reader, holds, &ring, start, record.next, hold, 1);
    return POPPED;
}

/* The host ring, in a form that tells the compiler which ring it is. */
ALWAYS_INLINE struct ring reader_host_ring(const struct file *file)
{
    const struct ring *host = &file->host;

    return (struct ring){host->data,     host->size, host->salt, host->max_message,
                         host->counters, 0,          0};
}

/* Whether somebody else has moved the host ring's head since this reader last saw it. */
ALWAYS_INLINE bool reader_has_rival(const struct reader *reader, const struct file *file)
{
    return load_acquire(&file->host.counters->head) != reader->host_head; /* [head] */
}

/*
 * The short path at its shortest, for a reader that takes lines over, and has only the host ring.
 * The caller rings `writable`, after a loss too.
 */
ALWAYS_INLINE enum popped reader_pop_alone(struct reader *reader, const struct file *file,
                                           void *buffer, size_t capacity, size_t *size)
{
    uint32_t spare = reader->holdings.spare;

    if (unlikely(!spare || !sources_are_rings(&reader->sources, file) ||
                 reader_has_rival(reader, file)))
        return POP_DECLINED;
    return reader_pop_from(reader, file, reader_host_ring(file), reader->host_head, spare, buffer,
                           capacity, size, SHORT_MESSAGE);
}

/* The short path for the host ring, when it is next. It has rung `writable` where that is due. */
enum popped reader_pop_host(struct reader *reader, void *buffer, size_t capacity, size_t *size);

/* Only from a ring that is as it was last looked up, and has no holes. */
ALWAYS_INLINE enum popped reader_pop_port(struct reader *reader, const struct file *file,
                                          const struct region *region, void *buffer,
                                          size_t capacity, size_t *size)
{
    enum popped outcome = POP_DECLINED;

    if (unlikely(!region || region->ring.phase == EMBERQ_REGION_ABANDONED))
        return outcome;
    file_visit(file, region->index);

    uint64_t head = load_acquire(&region->ring.counters->head); /* [head] */

    if (likely(load_seq_cst(&region->shared->state) == region->state)) { /* [region], [visit] */
        STEP(region_visited);
        outcome = reader_pop_from(reader, file, region->ring, head, 0, buffer, capacity, size,
                                  lesser(SHORT_MESSAGE, region->ring.max_message));
    }
    file_end_visit(file);
    return outcome;
}

/* The short path for the next port's ring. It passes the host ring only if that is empty. */
ALWAYS_INLINE enum popped reader_pop_next_port(struct reader *reader, const struct file *file,
                                               void *buffer, size_t capacity, size_t *size)
{
    const struct emberq_counters *host = file->host.counters;
    uint32_t next = reader->next_ring;

    if (unlikely(!sources_are_rings(&reader->sources, file)))
        return POP_DECLINED;
    if (next == 0 || next >= reader->sources.ring_count) {
        if (position_of(load_relaxed(&host->head) ^ load_relaxed(&host->tail)))
            return POP_HOST_IS_NEXT;
        next = 1;
    }

    enum popped outcome = reader_pop_port(reader, file, file->regions[reader->sources.rings[next]],
                                          buffer, capacity, size);

    reader->next_ring = next + (outcome == POPPED || outcome == POPPED_NONE);
    return outcome;
}
