/* Counting what is in a queue while it is in use. */
#pragma once

#include "queue.h"

struct census_client {
    uint32_t seat;
    uint32_t pid;
    uint32_t uid;
    uint32_t role;
    char command[sizeof((struct emberq_seat *)0)->command];
};

struct census {
    uint64_t messages;
    uint64_t held;
    uint64_t pushed;
    uint64_t popped;
    uint64_t purged;
    uint64_t used;
    uint64_t capacity;
    uint64_t producer_deaths;
    uint64_t consumer_deaths;
    uint32_t fill; /* of the fullest ring */
    uint32_t seals;
    bool sealed;
    bool ended;
    uint32_t client_count;
    struct census_client clients[EMBERQ_SEATS];
    uint64_t held_by[EMBERQ_SEATS];
};

/* An action for queue_use(): sweeps, then fills a zeroed `struct census`. */
int census_take(struct queue *queue, void *census);
