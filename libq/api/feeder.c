#include "api/feeder.h"

#include "api/error.h"
#include "common/clock.h"

/* Returns 0 after any progress, or when it has to wait on the other bell. */
static int attempt_feed(void *context)
{
    struct feeder *feeder = context;
    uint32_t collected = feed_collect(&feeder->feed, feeder->effort);
    int offered = feed_offer(&feeder->feed, fairness_limit(&feeder->fairness));
    bool was_held_up = feeder->is_held_up;

    if (feeder->fairness.has_company)
        fairness_review(&feeder->fairness, offered, monotonic_ns());
    feeder->effort = MARKS_GLANCE;
    feeder->is_held_up =
        offered == FEED_TRAY_FULL || offered == -ENOBUFS || offered == FEED_AT_LIMIT;

    /* A lane that holds a message must not be kept waiting, by its wave, for the stream's end. */
    if (offered != FEED_TRAY_FULL)
        seat_set_port_status(feeder->queue->writer.seat, offered == READER_HOLDS_REST ? EAGAIN : 0);
    if (!feeder->is_held_up && offered != -EAGAIN && offered != READER_HOLDS_REST)
        return offered;
    if (feeder->is_held_up && file_fate(&feeder->queue->file))
        return file_fate(&feeder->queue->file);
    return collected || feeder->is_held_up != was_held_up ? 0 : -EAGAIN;
}

/* Neither a mark, a free hold nor a rival's load wakes anybody. Much may happen during a nap. */
static enum wake prepare_nap(void *context)
{
    struct feeder *feeder = context;

    feeder->effort = MARKS_THOROUGH;
    if (feeder->feed.filler->used || feeder->is_held_up)
        return WAKE_IMPOSSIBLE;
    return sources_wake(&feeder->queue->reader.sources);
}

static void *run(void *context)
{
    struct feeder *feeder = context;
    emberq *queue = feeder->queue;

    while (!load_seq_cst(&feeder->stopping)) {
        /* While it takes nothing, on a bell of its own, or producers would wake it in vain. */
        uint32_t *bell = feeder->is_held_up ? &queue->waiter.bell : &queue->file.shared->readable;
        struct wait wait = {
            .attempt = attempt_feed,
            .wake = prepare_nap,
            .context = feeder,
            .bell = bell,
            .spins = true,
        };
        int result = waiter_run(&queue->waiter, &wait, EMBERQ_FOREVER);

        if (result < 0 && result != -EINTR) {
            seat_set_port_status(queue->writer.seat, -result);
            break;
        }
    }
    fairness_leave(&feeder->fairness);
    return NULL;
}

int feeder_start(struct feeder *feeder, emberq *queue, struct filler *filler, uint32_t prefetch,
                 bool is_fair)
{
    if (!feed_init(&feeder->feed, &queue->reader, filler, prefetch))
        return fail_out_of_memory();
    if (is_fair)
        fairness_join(&feeder->fairness, &feeder->feed);
    feeder->queue = queue;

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

void feeder_free(struct feeder *feeder)
{
    feed_free(&feeder->feed);
}
