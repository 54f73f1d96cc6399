/*
 * The side of a tray that fills it: which slots and which parts of the arena are in use. That is
 * private, since nobody adds to a tray once its owner has gone. Messages leave in any order, so the
 * arena is a next-fit list, in which one message that stays for an hour is simply stepped over.
 */
#pragma once

#include <emberq/emberq.h>

#include "core/hold.h"

/* A slot's part of the arena. Those in use are linked by address, around a sentinel. */
struct block {
    uint64_t offset;
    uint64_t ticket; /* 0 while the slot is free */
    uint32_t size;
    uint32_t earlier; /* deliveries */
    uint32_t previous;
    uint32_t next;
};

struct tray {
    struct tray *older; /* of the same handle */
    const struct region *region;
    struct emberq_chunk *cells; /* of a pop port, else NULL */
    uint64_t next_ticket;
    uint64_t largest;
    uint64_t smallest;
    uint64_t walked; /* blocks that searches for a gap have passed, so far */
    uint32_t slots;  /* also the sentinel's index */
    uint32_t used;
    uint32_t cursor; /* the block behind which the next one is tried */
    struct block blocks[];
};

static inline uint32_t tray_slot(const struct tray *tray, uint64_t ticket)
{
    return ticket & (tray->slots - 1);
}

/* False for a ticket that is void, or whose slot has been freed. */
static inline bool tray_has(const struct tray *tray, uint64_t ticket)
{
    return ticket && tray->blocks[tray_slot(tray, ticket)].ticket == ticket;
}

/* For a region that the daemon has just made. Free it with free(3). */
struct tray *tray_new(const struct region *region);

/* Makes a new tray a pop port's. False if there is no memory. The caller frees the cells. */
bool tray_add_cells(struct tray *tray);

/* The size of the gap at the cursor. */
uint64_t tray_gap(const struct tray *tray);

/* The size of a gap that holds at least `size` bytes, where the next message will go; or -1. */
int64_t tray_find_gap(struct tray *tray, uint64_t size);

/*
 * Copies in the leading messages that fit, points them there and returns how many. Their entries
 * count only once `committed` has risen to `next_ticket`. A message that is in this tray already
 * must come alone, and takes its bytes along.
 */
size_t tray_stage(struct tray *tray, emberq_message *messages, size_t count, uint64_t owner);

static inline void tray_free_slot(struct tray *tray, uint32_t slot)
{
    struct block *block = &tray->blocks[slot];

    tray->blocks[block->previous].next = block->next;
    tray->blocks[block->next].previous = block->previous;
    if (tray->cursor == slot)
        tray->cursor = block->previous;
    block->ticket = 0;
    tray->used--;
}

/* Frees the slots whose messages have been acknowledged, by whoever held them last. */
void tray_collect(struct tray *tray);
