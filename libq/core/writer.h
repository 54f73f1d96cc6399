/*
 * Pushing to the host ring: announce the position in the seat, move `tail`, write, stamp, and clear
 * the announcement. From the announcement, recovery can tell whose hole it is looking at.
 * Those steps, and the whole push of one message, are in emberq/detail/short_path.h. Nothing here
 * waits: a full ring is -EAGAIN.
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
    struct emberq_short_writer *path; /* with `tail` and the limit; closed in a reservation */
    uint64_t reservation;             /* where the open one starts */
    uint64_t reserved;                /* its payload bytes */
    uint64_t room;                    /* the bytes that were free when it last worked `freed` out */
    uint64_t turn;                    /* the word that it last took the turn with, or 0 */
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

void writer_init(struct writer *writer, struct file *file, struct emberq_seat *seat,
                 struct emberq_short_writer *path);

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
