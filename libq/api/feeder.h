/* The thread behind a pop port: it runs a feed, and tells the device when to stop waiting. */
#pragma once

#include "api/handle.h"
#include "core/feed.h"

struct feeder {
    emberq *queue; /* the thread's alone while it runs */
    struct feed feed;
    pthread_t thread;
    uint32_t stopping;
};

int feeder_start(struct feeder *feeder, emberq *queue, struct tray *tray, uint32_t prefetch);

/* Offers no more. Safe from any thread and from a signal handler. */
void feeder_stop(struct feeder *feeder);

/* Waits for the thread, and settles all that the tray has. */
void feeder_finish(struct feeder *feeder);
