/*
 * What the daemon does for port rings and trays once their owners have gone: it searches a dead
 * port's ring, retires what is empty, and gives memory back. All of that takes time in proportion
 * to their size, so each sweep does only a little.
 */
#pragma once

#include "core/watch.h"

struct queue;

/* How far the memory of one entry of the table has been given back. */
struct progress {
    uint64_t punched;  /* an offset in the file */
    bool cannot_punch; /* it is retired, and the system has refused */
    bool is_spare;     /* and nobody can still be reading it */
};

struct tending {
    struct watch watches[EMBERQ_RINGS];
    struct progress progress[EMBERQ_REGIONS];
    struct extent scrap; /* of an allocation that came to nothing */
    bool is_counting;    /* the last sweep left some of an ended port's ring unread */
    bool is_busy;        /* it left that, or anything else that the next one can do */
};

/* Under queue_use(). */
int tend_regions(struct queue *queue);

/* Has a part of the file punched that never became a region. */
void tend_scrap(struct queue *queue, struct extent extent);

/* An entry whose extent could not be punched and suits such a ring, tray or run, or 0. */
uint32_t tend_find_spare(const struct queue *queue, bool is_ring, uint64_t size, uint64_t slots);

/* An entry for a new extent, or 0. The last resort is one whose own could not be punched. */
uint32_t tend_find_entry(const struct queue *queue, bool is_ring);

/* For queue_use(), while no job allocates: gives back at once what lies in no region. */
int tend_trim(struct queue *queue, void *unused);

void tending_free(struct tending *tending);
