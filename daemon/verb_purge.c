/*
 * "purge": the daemon takes a seat of its own and consumes, so a purge is as safe as any pop. It
 * stops where each ring ended when the request came, and spares what is pushed later.
 */
#include <stdlib.h>

#include "core/reader.h"
#include "request.h"
#include "seats.h"

#define BATCH 256
#define BATCHES_PER_STEP 1024

struct purge {
    uint64_t until[EMBERQ_RINGS];
    uint32_t ring;
    bool orphans_are_gone;
    uint64_t dropped;
    struct reader reader;
};

static int note_ends(struct queue *queue, void *context)
{
    struct purge *purge = context;
    struct file *file = &queue->mapping->file;
    int error = seats_sweep(queue, NULL);

    for (uint32_t index = 0; !error && index < file_rings(file); index++) {
        const struct ring *ring;

        error = file_ring(file, index, &ring);
        if (!ring)
            continue;

        /* Only the device knows an open port's tail, but it is short of this. */
        bool is_open_port = index && ring->phase == EMBERQ_REGION_OPEN;

        purge->until[index] =
            1 | (is_open_port ? ring_reclaim(file, ring) + EMBERQ_POSITION(ring->size)
                              : load_seq_cst(&ring->counters->tail));
    }
    raise_high_water(&file->shared->seats_used, EMBERQ_DAEMON_SEAT + 1);
    return error;
}

/* Returns how many it dropped, or -EAGAIN when a source is done with. */
static int drop_batch(struct purge *purge)
{
    uint64_t until = position_of(purge->until[purge->ring]);
    struct want want = {BATCH, SIZE_MAX, ANY_SIZE, .until = &until};
    int error = sources_refresh(&purge->reader.sources);

    if (error)
        return error;
    if (!purge->orphans_are_gone)
        return reader_take_orphans(&purge->reader, &want);
    return purge->until[purge->ring] ? reader_take_from(&purge->reader, purge->ring, &want)
                                     : -EAGAIN;
}

static int drop_some(struct queue *queue, void *context)
{
    struct purge *purge = context;
    int error = 0;

    reader_init(&purge->reader, &queue->mapping->file, EMBERQ_DAEMON_SEAT);
    for (int batch = 0; !error && batch < BATCHES_PER_STEP && purge->ring < EMBERQ_RINGS; batch++) {
        int count = drop_batch(purge);

        if (count == -EAGAIN) {
            purge->ring += purge->orphans_are_gone;
            purge->orphans_are_gone = true;
        } else if (count < 0) {
            error = count;
        } else {
            purge->dropped += count;
        }
    }
    holdings_leave(&purge->reader.holdings);
    return error ? error : purge->ring < EMBERQ_RINGS ? STEP_AGAIN : 0;
}

int verb_purge(struct request *request)
{
    int result = request_find_queue(request, RIGHT_TO_MANAGE);

    if (!result && !request->purge) {
        request->purge = calloc(1, sizeof *request->purge);
        if (!request->purge)
            return refuse_system(&request->refusal, ENOMEM, "begin the purge");
        request->needs_client = false; /* a long one may outlast its client's patience */
        result = request_use_queue(request, note_ends, request->purge);
    }
    if (!result)
        result = request_use_queue(request, drop_some, request->purge);
    if (!result)
        result = request_use_queue(request, seats_sweep, NULL);
    if (!result)
        put_number(request, request->reply, "dropped", request->purge->dropped);
    return result;
}
