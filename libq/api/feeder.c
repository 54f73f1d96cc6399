#include "api/feeder.h"

static int attempt_feed(void *context)
{
    struct feeder *feeder = context;
    uint32_t collected = feed_collect(&feeder->feed);
    int offered = feed_offer(&feeder->feed);

    /* A lane that holds a message must not be kept waiting, by its wave, for the stream's end. */
    if (offered != -ENOSPC)
        seat_set_port_status(feeder->queue->producer.seat, offered == -EDEADLK ? EAGAIN : 0);
    if (offered == -EAGAIN || offered == -EDEADLK)
        return collected ? 0 : -EAGAIN;
    return offered;
}

static int attempt_collect(void *context)
{
    struct feeder *feeder = context;

    return feed_collect(&feeder->feed) ? 0 : -EAGAIN;
}

/* The device's marks wake nobody. */
static int64_t longest_nap(void *context)
{
    struct feeder *feeder = context;

    return feeder->feed.tray->used ? NAP_WITH_PORT_NS
                                   : sources_longest_nap(&feeder->queue->consumer.sources);
}

static void *run(void *context)
{
    struct feeder *feeder = context;
    emberq *queue = feeder->queue;
    struct wait messages = {
        attempt_feed, longest_nap, feeder, &queue->view.shared->readable, true, 0};

    /* On a bell of its own, or producers would wake it for every message. */
    struct wait room = {attempt_collect, longest_nap, feeder, &queue->waiter.bell, true, 0};

    while (!load_acquire(&feeder->stopping)) {
        int result = waiter_run(&queue->waiter, &messages, EMBERQ_FOREVER);

        /* With a timeout, since neither a deletion nor a free hold shows in the marks. */
        if (result == -ENOSPC || result == -ENOBUFS) {
            waiter_run(&queue->waiter, &room, 64 * NAP_WITH_PORT_NS);
            result = view_fate(&queue->view);
        }
        if (result < 0 && result != -EINTR) {
            seat_set_port_status(queue->producer.seat, -result);
            break;
        }
    }
    return NULL;
}

int feeder_start(struct feeder *feeder, emberq *queue, struct tray *tray, uint32_t prefetch)
{
    *feeder = (struct feeder){.queue = queue, .feed = {&queue->consumer, tray, prefetch, 0}};

    int error = process_start_thread(&feeder->thread, "emberq-feed", run, feeder);

    if (error)
        feeder->queue = NULL;
    return error;
}

void feeder_stop(struct feeder *feeder)
{
    store_seq_cst(&feeder->stopping, 1);
    emberq_interrupt(feeder->queue);
}

void feeder_finish(struct feeder *feeder)
{
    feeder_stop(feeder);
    pthread_join(feeder->thread, NULL);
    feed_finish(&feeder->feed);
}
