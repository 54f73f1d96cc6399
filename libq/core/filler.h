/*
 * The side of a tray that fills it: which slots and which parts of the arena are in use. That is
 * private, since nobody adds to a tray once its owner has gone. Messages leave in any order, so the
 * arena is a next-fit list, in which one message that stays for an hour is simply stepped over.
 */
#pragma once

#include "core/hold.h"
#include "core/message.h"

/* A slot's part of the arena. Those in use are linked by address, around a sentinel. */
struct block {
    uint64_t offset;
    uint64_t ticket; /* 0 while the slot is free */
    uint32_t size;
    uint32_t earlier; /* deliveries */
    uint32_t previous;
    uint32_t next;
};

struct filler {
    struct filler *next; /* of the same handle */
    const struct tray *tray;
    struct emberq_chunk *cells; /* of a pop port, else NULL */
    struct emberq_box outbox;   /* of one that serves calls, else zeros */
    uint64_t next_ticket;
    uint64_t largest;
    uint64_t smallest;
    uint64_t walked; /* blocks that searches for a gap have passed, so far */
    uint64_t bytes;  /* in use, as of the last collection */
    uint32_t slots;  /* also the sentinel's index */
    uint32_t used;
    uint32_t cursor; /* the block behind which the next one is tried */
    struct block blocks[];
};

static inline uint32_t filler_slot(const struct filler *filler, uint64_t ticket)
{
    return ticket & (filler->slots - 1);
}

/* False for a ticket that is void, or whose slot has been freed. */
static inline bool filler_has(const struct filler *filler, uint64_t ticket)
{
    return ticket && filler->blocks[filler_slot(filler, ticket)].ticket == ticket;
}

/* For a region that the daemon has just made. Free it with free(3). */
struct filler *filler_new(const struct tray *tray);

/*
 * Makes a new tray a pop port's, with an outbox unless `room` is 0. False if there is no memory.
 * The caller frees the cells.
 */
bool filler_add_cells(struct filler *filler, uint32_t room);

/* The size of the gap at the cursor. */
uint64_t filler_gap(const struct filler *filler);

/* The size of a gap that holds at least `size` bytes, where the next message will go; or -1. */
int64_t filler_find_gap(struct filler *filler, uint64_t size);

/*
 * Copies in the leading messages that fit, points them there and returns how many. Their entries
 * count only once `committed` has risen to `next_ticket`. A message that is in this tray already
 * must come alone, and takes its bytes along.
 */
size_t filler_stage(struct filler *filler, emberq_message *messages, size_t count, uint64_t owner);

static inline void filler_free_slot(struct filler *filler, uint32_t slot)
{
    struct block *block = &filler->blocks[slot];

    filler->blocks[block->previous].next = block->next;
    filler->blocks[block->next].previous = block->previous;
    if (filler->cursor == slot)
        filler->cursor = block->previous;
    block->ticket = 0;
    filler->used--;
}

/* Frees the slots whose messages have been acknowledged, by whoever held them last. */
void filler_collect(struct filler *filler);
