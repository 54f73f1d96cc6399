/* Counting what is in a queue while it is in use. */
#pragma once

#include "common/figures.h"
#include "queue.h"

struct census_client {
    uint32_t seat;
    uint32_t pid;
    uint32_t uid;
    uint32_t role;
    char command[sizeof((struct emberq_seat *)0)->command];
};

#define FIGURE_MEMBER(field, ...) uint64_t field;

struct census {
    QUEUE_FIGURES(FIGURE_MEMBER, FIGURE_MEMBER, SKIP)
    uint64_t calls;
    uint64_t inboxes;
    bool may_wait; /* set by the caller */
    bool sealed;
    bool ended;
    uint32_t client_count;
    struct census_client clients[EMBERQ_SEATS];
    uint64_t held_by[EMBERQ_SEATS];
};

/* An action for queue_use(): sweeps, then fills a zeroed `struct census`. If that may wait, the
 * result is STEP_AGAIN while an ended port's ring is still being counted. */
int census_take(struct queue *queue, void *census);
