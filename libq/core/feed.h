/*
 * Feeding a pop port: moving messages into its tray, and acting on the marks that the device
 * leaves. A mark counts only once it has been seen here, so a dead process's marks never do.
 */
#pragma once

#include "core/consumer.h"
#include "core/tray.h"

struct feed {
    struct consumer *consumer;
    struct tray *tray; /* has more slots than `prefetch` */
    uint32_t prefetch;
    uint64_t needed; /* bytes for the message that last did not fit */
};

/* Acknowledges what the device has, and offers again what it refused. Returns how many. */
uint32_t feed_collect(struct feed *feed);

/* Offers more, and returns how many. -ENOSPC while the tray is full; else as consumer_take(). */
int feed_offer(struct feed *feed);

/* For when the kernels have ended: hands back the rest, as delivered only if a kernel took it. */
void feed_finish(struct feed *feed);
