/*
 * The short ways to pop one message from a plain queue. They take the same steps as
 * consumer_take(), and decline whatever is out of the ordinary.
 *
 * A message that has just arrived is copied first, which puts the least work between its stamp and
 * its reader. A consumer that has a backlog to itself streams instead: it knows where `head` is
 * without looking, and it claims first, so that it may take the record's cache lines over.
 */
#pragma once

#include "core/consumer.h"
#include "core/step.h"

/* For longer messages, taking the lines over costs more than it saves. */
#define TAKE_OVER_MAX 4096

struct stream {
    uint64_t head;    /* as this consumer left it */
    uint64_t changes; /* the queue's while it streams; else a count that has passed */
    uint32_t streak;  /* messages since it last found the queue empty, or met a rival */
};

enum quick_pop {
    QUICK_POPPED, /* the caller rings `writable` */
    QUICK_EMPTY,  /* and not sealed */
    QUICK_DECLINED,
};

/* Before anything else that may move `head`, or change which hold is the spare. */
static inline void stream_suspend(struct stream *stream)
{
    stream->changes = UINT64_MAX;
}

static inline void stream_stop(struct stream *stream)
{
    stream_suspend(stream);
    stream->streak = 0;
}

/* Whether somebody else has moved `head` since the last look or pop, which ends a streak. */
static inline bool stream_has_rival(struct stream *stream, const struct view *view)
{
    uint64_t head = load_acquire(&view->host.counters->head); /* [head] */
    bool moved = head != stream->head;

    stream->head = head;
    if (moved)
        stream_stop(stream);
    return moved;
}

ALWAYS_INLINE enum quick_pop stream_note_pop(struct stream *stream, struct consumer *consumer,
                                             size_t *size, size_t popped)
{
    stream->streak++;
    tally(&consumer->holder.seat->popped, 1);
    if (size)
        *size = popped;
    return QUICK_POPPED;
}

/*
 * `longest` is SHORT_MESSAGE or the queue's limit; any ring has an overhang of more than the first.
 * It never reports an empty queue.
 */
ALWAYS_INLINE enum quick_pop stream_pop(struct stream *stream, struct consumer *consumer,
                                        struct view *view, void *buffer, size_t capacity,
                                        size_t *size, size_t longest)
{
    struct emberq_shared *shared = view->shared;
    struct region ring = ring_in_registers(&view->host);
    uint64_t spare = consumer->holder.spare;
    uint64_t head = stream->head;
    struct record record;

    if (unlikely(load_acquire(&shared->changes) != stream->changes || !spare)) /* [changes] */
        return QUICK_DECLINED;
    ring.max_message = longest;
    speculation_begin();

    enum record_kind kind = ring_read(&ring, position_of(head), &record);

    speculation_end();
    if (unlikely(kind != RECORD_MESSAGE || record.size > capacity))
        return QUICK_DECLINED;

    struct emberq_hold *hold = &shared->holds[spare];
    const char *payload = ring_payload(&ring, position_of(head));
    uint64_t after = record.next | spare;

    hold_announce(hold, 0, position_of(head), record.next);
    STEP(claim_announced);
    if (unlikely(!compare_swap(&shared->counters[0].head, &head, after))) { /* [head] */
        store_release(&hold->claim, 0);
        return QUICK_DECLINED;
    }
    STEP(stream_claimed);
    stream->head = after;
    if (record.size <= TAKE_OVER_MAX)
        take_lines_over(payload, record.size);
    copy_payload(buffer, payload, record.size);
    store_release(&hold->claim, 0); /* [hold] */
    STEP(stream_acknowledged);
    return stream_note_pop(stream, consumer, size, record.size);
}

/* Pops at the `head` that stream_has_rival() saw, in whichever way suits the streak. */
enum quick_pop stream_pop_any(struct stream *stream, struct consumer *consumer, void *buffer,
                              size_t capacity, size_t *size);
