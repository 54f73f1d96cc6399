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
    uint64_t limit;       /* `freed` plus the ring's size, as last seen */
    uint64_t reservation; /* where the open one starts */
    uint64_t reserved;    /* its payload bytes */
    bool reserving;
};

/* What a batch is made of: slices, or else an array of records of one size. */
struct batch {
    const emberq_slice *slices;
    const char *records;
    size_t size;
    size_t count;
};

void producer_init(struct producer *producer, struct view *view, struct emberq_seat *seat);

/* Brings `*tail` and the limit up to date. Returns 0 if `span` fits, or why not. */
int producer_find_room(struct producer *producer, uint64_t *tail, uint64_t span);

/* A limit that fell behind `tail` wraps to something larger than the ring. */
ALWAYS_INLINE bool producer_has_room(const struct producer *producer, const struct region *ring,
                                     uint64_t tail, uint64_t span)
{
    uint64_t room = producer->limit - tail;

    return !(tail & EMBERQ_TAG_MASK) && room >= span && room <= EMBERQ_POSITION(ring->size);
}

/* One try at reserving `span` from `*tail`, which a failure updates. */
ALWAYS_INLINE bool producer_claim(struct producer *producer, const struct region *ring,
                                  uint64_t *tail, uint64_t span)
{
    store_release(&producer->seat->pushing, *tail | 1); /* [pushing] */
    STEP(push_announced);
    if (likely(compare_swap(&ring->counters->tail, tail, *tail + span))) {
        STEP(push_reserved);
        return true;
    }
    STEP(push_lost);
    store_release(&producer->seat->pushing, 0);
    return false;
}

ALWAYS_INLINE void producer_publish(struct producer *producer, const struct region *ring,
                                    uint64_t position, size_t messages)
{
    STEP(push_written);
    ring_stamp_lead(ring, position);
    STEP(push_stamped);
    tally(&producer->seat->pushed, messages);
    store_release(&producer->seat->pushing, 0); /* [pushing] */
    STEP(push_cleared);

    /* A sleeper who armed the bell after the claim saw `tail` ahead, and sleeps with a timeout. */
    bell_ring(&producer->view->shared->readable);
}

/* The short way for one message: false if it has to go through producer_push(). */
ALWAYS_INLINE bool producer_push_quickly(struct producer *producer, const struct region *ring,
                                         const void *data, size_t size)
{
    uint64_t span = position_span(size);
    uint64_t tail = load_relaxed(&ring->counters->tail);

    if (unlikely(size > ring->max_message || producer->reserving ||
                 !producer_has_room(producer, ring, tail, span) ||
                 !producer_claim(producer, ring, &tail, span)))
        return false;
    copy_payload(ring_payload(ring, tail), data, size);
    ring_shape(ring, tail, size, span);
    producer_publish(producer, ring, tail, 1);
    return true;
}

/* Pushes as many of the batch's leading messages as fit, and returns how many. */
int producer_push(struct producer *producer, const struct batch *batch);

int producer_reserve(struct producer *producer, size_t size, void **data);
void producer_commit(struct producer *producer, size_t size);
void producer_abort(struct producer *producer);
