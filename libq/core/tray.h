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
    struct emberq_cell *cells; /* of a pop port, else NULL */
    uint64_t next_ticket;
    uint64_t largest;
    uint64_t smallest;
    uint32_t slots; /* also the sentinel's index */
    uint32_t used;
    uint32_t cursor; /* the block behind which the next one is tried */
    struct block blocks[];
};

/* For a region that the daemon has just made. Free it with free(3). */
struct tray *tray_new(const struct region *region);

/* Makes a new tray a pop port's. False if there is no memory. The caller frees the cells. */
bool tray_add_cells(struct tray *tray);

/* The size of a gap that holds at least `size` bytes, where the next message will go; or -1. */
int64_t tray_find_gap(struct tray *tray, uint64_t size);

/*
 * Copies a message in and points it there. The entry counts only once `committed` has risen to
 * `next_ticket`. A message that is in this tray already takes its bytes along.
 */
bool tray_stage(struct tray *tray, emberq_message *message, uint64_t owner);

void tray_free_slot(struct tray *tray, uint32_t slot);

/* Frees the slots whose messages have been acknowledged, by whoever held them last. */
void tray_collect(struct tray *tray);
