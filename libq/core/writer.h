/*
 * Pushing to the host ring: announce the position in the seat, move `tail`, write, stamp, and clear
 * the announcement. From the announcement, recovery can tell whose hole it is looking at.
 * Nothing here waits: a full ring is -EAGAIN.
 */
#pragma once

#include <errno.h>

#include <emberq/emberq.h>

#include "core/bell.h"
#include "core/file.h"
#include "core/step.h"

struct writer {
    struct file *file;
    struct emberq_seat *seat;
    uint64_t tail;        /* as last seen, with no tag */
    uint64_t limit;       /* `freed` plus the ring's size, as last seen; never before `tail` */
    uint64_t least_size;  /* of a message: 0, or that of the queue's records */
    uint64_t quick_sizes; /* so many from there on may go the short way: none in a reservation */
    uint64_t reservation; /* where the open one starts */
    uint64_t reserved;    /* its payload bytes */
    uint64_t room;        /* the bytes that were free when it last worked `freed` out */
    uint64_t turn;        /* the word that it last took the turn with, or 0 */
    bool reserving;
    bool has_lost; /* a place, to a rival; the caller clears it */
};

/* What a batch is made of: slices, or else an array of records of one size. */
struct batch {
    const emberq_slice *slices;
    const char *records;
    size_t size;
    size_t count;
};

void writer_init(struct writer *writer, struct file *file, struct emberq_seat *seat);

/* One try at reserving `span` from the `tail` last seen, which it updates either way. */
ALWAYS_INLINE bool writer_take_place(struct writer *writer, struct emberq_shared *shared,
                                     uint64_t span)
{
    uint64_t tail = writer->tail;
    uint64_t end = tail + span;

    store_release(&writer->seat->pushing, tail | 1); /* [pushing] */
    STEP(push_announced);
    if (likely(compare_swap(&shared->counters[0].tail, &tail, end))) {
        STEP(push_reserved);
        writer->tail = end;
        return true;
    }
    STEP(push_lost);
    store_release(&writer->seat->pushing, 0); /* [pushing] */
    writer->has_lost = true;
    return false;
}

/* The caller then rings `readable`. */
ALWAYS_INLINE void writer_publish(struct writer *writer, const struct ring *ring, uint64_t position,
                                  size_t messages)
{
    struct emberq_seat *seat = writer->seat;

    STEP(push_written);
    ring_stamp_lead(ring, position);
    STEP(push_stamped);
    tally(&seat->pushed, messages);
    store_release(&seat->pushing, 0); /* [pushing] */
    STEP(push_cleared);
}

/*
 * The short way for one message: it bets that `tail` is where this writer left it. False if the
 * message has to go through writer_push().
 */
ALWAYS_INLINE bool writer_push_quickly(struct writer *writer, struct file *file, const void *data,
                                       size_t size)
{
    uint64_t position = writer->tail;
    uint64_t span = position_span(size);

    if (unlikely(size - writer->least_size >= writer->quick_sizes ||
                 span > writer->limit - position || !writer_take_place(writer, file->shared, span)))
        return false;

    const struct ring ring = file->host;

    copy_payload(ring_payload(&ring, position), data, size);
    ring_shape(&ring, position, size, span);
    writer_publish(writer, &ring, position, 1);
    return true;
}

/* Pushes as many of the batch's leading messages as fit, and returns how many. */
int writer_push(struct writer *writer, const struct batch *batch);

int writer_reserve(struct writer *writer, size_t size, void **data);
void writer_commit(struct writer *writer, size_t size);
void writer_abort(struct writer *writer);

/* For a writer who has armed the bell, and then found no room. */
enum wake writer_wake(const struct writer *writer);

/* Whether the oldest record in the ring takes less room than a message of `size` bytes. */
bool writer_meets_smaller(const struct writer *writer, size_t size);

#define TURN_MAX_NS 2000000000

/*
 * A writer's turn keeps room for one message of `size` bytes from the other writers, until a time
 * that is at most TURN_MAX_NS away. It fails beside the turn of one that is no smaller.
 */
void writer_take_turn(struct writer *writer, size_t size, int64_t until);
void writer_end_turn(struct writer *writer);
