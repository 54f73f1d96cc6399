/* The thread behind a pop port: it runs a feed, and tells the device when to stop waiting. */
#pragma once

#include "api/fairness.h"
#include "api/handle.h"

struct feeder {
    emberq *queue; /* the thread's alone while it runs */
    struct feed feed;
    struct fairness fairness;
    uint32_t effort; /* of the next look at the marks */
    bool is_held_up; /* by something else than a lack of messages */
    pthread_t thread;
    uint32_t stopping;
};

/* For a zeroed feeder. Call feeder_free() even after a failure. */
int feeder_start(struct feeder *feeder, emberq *queue, struct filler *filler, uint32_t prefetch,
                 bool is_fair);

/* Offers no more. Safe from any thread and from a signal handler. */
void feeder_stop(struct feeder *feeder);

/* Waits for the thread, and settles all that the tray has. */
void feeder_finish(struct feeder *feeder);

void feeder_free(struct feeder *feeder);
