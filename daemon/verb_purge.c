/*
 * "purge": the daemon takes a seat of its own and consumes, so a purge is as safe as any pop. It
 * stops where each ring ended when the request came, and spares what is pushed later. The callers
 * of what it drops are told so. A log loses the runs that have ended.
 */
#include <stdlib.h>

#include "core/region.h"
#include "core/requests.h"
#include "request.h"
#include "runs.h"
#include "seats.h"

#define BATCH 256
#define BATCHES_PER_STEP 1024
#define RING_STEP EMBERQ_POSITION(4 << 20)

struct purge {
    uint64_t until[EMBERQ_RINGS];
    uint32_t ring;
    bool orphans_are_gone;
    uint64_t dropped;
    struct reader reader;
    struct emberq_short_reader path;
};

static int note_ends(struct queue *queue, void *context)
{
    struct purge *purge = context;
    struct file *file = &queue->mapping->file;
    int error = seats_sweep(queue, NULL);

    if (!error && header_is_log(&queue->header)) {
        purge->dropped = runs_purge(queue);
        purge->orphans_are_gone = true;
        tally(&file->shared->seats[EMBERQ_DAEMON_SEAT].popped, purge->dropped);
        return 0;
    }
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

/* Drops orphans, or else a ring's messages up to `until`. Returns 0 if there are no more. */
static int drop_batches(struct purge *purge, const uint64_t *until)
{
    struct reader *reader = &purge->reader;
    bool takes_calls = header_takes_calls(&reader->file->header);
    emberq_message requests[BATCH];

    for (int batch = 0; batch < BATCHES_PER_STEP; batch++) {
        struct want want = {BATCH, SIZE_MAX, ANY_SIZE, .messages = takes_calls ? requests : NULL,
                            .until = until};
        int count = sources_refresh(&reader->sources);

        if (!count)
            count = until ? reader_take_from(reader, purge->ring, &want)
                          : reader_take_orphans(reader, &want);
        if (count < 0)
            return count == -EAGAIN ? 0 : count;

        int error =
            takes_calls ? requests_settle(&reader->holdings, requests, count, EMBERQ_ACK) : 0;

        if (error)
            return error == -EINVAL ? -EBADMSG : error;
        purge->dropped += count;
    }
    return STEP_AGAIN;
}

/* Until a dead port's ring has been searched, a reader stops at its first hole. */
static int drop_from_ring(struct purge *purge, struct file *file)
{
    const struct ring *ring;
    int result = file_ring(file, purge->ring, &ring);

    if (!ring)
        return result;
    if (ring->index && region_is_inherited(file->regions[ring->index]))
        return file_has_used(file, ring->index) ? STEP_AGAIN : -EBADMSG; /* or no sweep sees it */

    uint64_t end = position_of(purge->until[purge->ring]);
    uint64_t start = walk_begin(ring).position;
    uint64_t until = position_at_most(start + RING_STEP, end);

    result = drop_batches(purge, &until);
    ring_unload(ring, start, walk_begin(ring).position);
    return result || until == end || !ring_has_passed(ring, until - 1) ? result : STEP_AGAIN;
}

/* It ends once the memory is back, too. */
static int drop_some(struct queue *queue, void *context)
{
    struct purge *purge = context;
    struct file *file = &queue->mapping->file;
    int result = 0;

    while (purge->ring < EMBERQ_RINGS && !purge->until[purge->ring])
        purge->ring++;
    reader_init(&purge->reader, file, EMBERQ_DAEMON_SEAT, &purge->path);
    if (!purge->orphans_are_gone) {
        result = drop_batches(purge, NULL);
        purge->orphans_are_gone = !result;
    }
    if (!result && purge->ring < EMBERQ_RINGS && !(result = drop_from_ring(purge, file)))
        purge->ring++;
    holdings_leave(&purge->reader.holdings);
    if (result >= 0)
        result = seats_sweep(queue, NULL);

    bool is_punching = queue->tending->is_busy && !queue->tending->is_counting;

    return result ? result : purge->ring < EMBERQ_RINGS || is_punching ? STEP_AGAIN : 0;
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
        put_number(request, request->reply, "dropped", request->purge->dropped);
    return result;
}
