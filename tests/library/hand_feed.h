/* A feed with no thread. The test turns it, plays its device and tells it the time. */
#pragma once

#include "api/fairness.h"
#include "api/handle.h"
#include "core/cells.h"
#include "library/checks.h"
#include "library/stand_in.h"

struct hand_feed {
    emberq *queue;
    struct feed feed;
    struct fairness fairness;
    struct stand_in device;
};

static inline struct hand_feed *hand_feed_open(uint32_t prefetch, uint64_t arena)
{
    struct hand_feed *port = calloc(1, sizeof *port);
    struct region *region;

    assert_non_null(port);
    port->queue = open_again();
    assert_int_equal(handle_attach(port->queue, arena, 2ULL * prefetch, &region), 0);

    struct filler *filler = filler_new(&region->tray);

    assert_true(filler && filler_add_cells(filler, 0));
    assert_true(feed_init(&port->feed, &port->queue->reader, filler, prefetch));
    port->device.next = filler->next_ticket;
    port->device.gpu = (emberq_gpu){
        .data = (uintptr_t)region->data,
        .level = (uintptr_t)&region->shared->committed,
        .size = filler->slots,
        .salt = (uintptr_t)filler->cells,
    };
    return port;
}

static inline void hand_feed_close(struct hand_feed *port)
{
    struct filler *filler = port->feed.filler;

    feed_finish(&port->feed);
    feed_free(&port->feed);
    cells_free(filler->cells, filler->slots, 0);
    port->queue->fillers = filler; /* which closes and frees it */
    emberq_close(port->queue);
    free(port);
}

/* What the feeder's thread does in one attempt. Returns as feed_offer(). */
static inline int hand_feed_turn(struct hand_feed *port, int64_t now)
{
    feed_collect(&port->feed, MARKS_GLANCE);

    int offered = feed_offer(&port->feed, fairness_limit(&port->fairness));

    if (port->fairness.has_company)
        fairness_review(&port->fairness, offered, now);
    return offered;
}

/* Turns it for as long as it takes messages, and returns why it took no more. */
static inline int hand_feed_fill(struct hand_feed *port, int64_t now)
{
    int offered;

    while ((offered = hand_feed_turn(port, now)) > 0)
        continue;
    return offered;
}

static inline uint32_t hand_feed_load(const struct hand_feed *port)
{
    return port->queue->reader.holdings.entries;
}
