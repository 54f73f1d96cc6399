/*
 * Pushing to the host ring: announce the position in the seat, move `tail`, write, stamp, and clear
 * the announcement. From the announcement, recovery can tell whose hole it is looking at.
 * Nothing here waits: a full ring is -EAGAIN.
 */
#pragma once

#include <errno.h>

#include <emberq/emberq.h>

#include "core/bell.h"
#include "core/ring.h"
#include "core/step.h"

struct producer {
    struct view *view;
    struct emberq_seat *seat;
    uint64_t tail;        /* as last seen, with no tag */
    uint64_t limit;       /* `freed` plus the ring's size, as last seen; never before `tail` */
    uint64_t quick_sizes; /* those below this may go the short way: none during a reservation */
    uint64_t reservation; /* where the open one starts */
    uint64_t reserved;    /* its payload bytes */
    bool reserving;
    bool is_crowded; /* it has lost a claim, or is at the consumers' heels; the caller clears it */
};

/* What a batch is made of: slices, or else an array of records of one size. */
struct batch {
    const emberq_slice *slices;
    const char *records;
    size_t size;
    size_t count;
};

void producer_init(struct producer *producer, struct view *view, struct emberq_seat *seat);

/* One try at reserving `span` from the `tail` last seen, which it updates either way. */
ALWAYS_INLINE bool producer_claim(struct producer *producer, struct emberq_shared *shared,
                                  uint64_t span)
{
    uint64_t tail = producer->tail;
    uint64_t end = tail + span;

    store_release(&producer->seat->pushing, tail | 1); /* [pushing] */
    STEP(push_announced);
    if (likely(compare_swap(&shared->counters[0].tail, &tail, end))) {
        STEP(push_reserved);
        producer->tail = end;
        return true;
    }
    STEP(push_lost);
    store_release(&producer->seat->pushing, 0);
    producer->is_crowded = true;
    return false;
}

/* The caller then rings `readable`. */
ALWAYS_INLINE void producer_publish(struct producer *producer, const struct region *ring,
                                    uint64_t position, size_t messages)
{
    struct emberq_seat *seat = producer->seat;

    STEP(push_written);
    ring_stamp_lead(ring, position);
    STEP(push_stamped);
    tally(&seat->pushed, messages);
    store_release(&seat->pushing, 0); /* [pushing] */
    STEP(push_cleared);
}

/*
 * The short way for one message: it bets that `tail` is where this producer left it. False if the
 * message has to go through producer_push().
 */
ALWAYS_INLINE bool producer_push_quickly(struct producer *producer, struct view *view,
                                         const void *data, size_t size)
{
    uint64_t position = producer->tail;
    uint64_t span = position_span(size);

    if (unlikely(size >= producer->quick_sizes || span > producer->limit - position ||
                 !producer_claim(producer, view->shared, span)))
        return false;

    const struct region ring = ring_in_registers(&view->host);

    copy_payload(ring_payload(&ring, position), data, size);
    ring_shape(&ring, position, size, span);
    producer_publish(producer, &ring, position, 1);
    return true;
}

/* Pushes as many of the batch's leading messages as fit, and returns how many. */
int producer_push(struct producer *producer, const struct batch *batch);

int producer_reserve(struct producer *producer, size_t size, void **data);
void producer_commit(struct producer *producer, size_t size);
void producer_abort(struct producer *producer);

/* How many other open handles push to the host ring. */
uint32_t producer_count_rivals(const struct producer *producer);
