/* The caller and the server that are kernels, on the host back end. */
#include <errno.h>

#include "soak/calls.h"
#include "soak/kernels.h"

_Static_assert(sizeof(struct value) == VALUE_SIZE, "a value is what the book takes it for");

static union {
    char bytes[REPLY_MAX];
    struct value value;
} replies[LANES];

static int call_by_value(const struct job *job, struct asking *asking, uint32_t *size,
                         int64_t timeout_ns)
{
    struct value *reply = &replies[emberq_grid_thread()].value;
    struct value request;

    memcpy(&request, asking->request, sizeof request);
    asking->capacity = sizeof *reply;
    return emberq_gpu_call(job->queue, &request, sizeof request, reply, sizeof *reply, size,
                           timeout_ns);
}

/* Returns whether to go on. */
static bool lane_call(const struct job *job, uint32_t stream, uint64_t *dice)
{
    char *reply = replies[emberq_grid_thread()].bytes;
    int64_t timeout_ns =
        dice_below(dice, 4) ? EMBERQ_FOREVER : (int64_t)dice_below(dice, 4) * 100000;
    bool is_value = dice_below(dice, 2);
    struct asking asking;
    uint32_t size;

    book_begin(job->worker, &asking, stream, is_value ? VALUE_SIZE : dice_size(dice));

    int result = is_value ? call_by_value(job, &asking, &size, timeout_ns)
                          : emberq_gpu_call(job->queue, asking.request, asking.size, reply,
                                            asking.capacity, &size, timeout_ns);

    result = book_end(job->worker, &asking, result, reply, size);
    if (result == 0)
        worker_advance(job->worker, dice);
    else if (timeout_ns != EMBERQ_FOREVER && result == (timeout_ns ? -ETIMEDOUT : -EAGAIN))
        result = 0;
    else
        store_relaxed(job->result, result);
    return result == 0;
}

/* The vote brings the lanes together again, so that none is left waiting with an open call. */
EMBERQ_KERNEL(call_kernel, struct job, job)
{
    uint64_t lanes = emberq_wave_active();
    uint64_t dice = lane_dice(&job);
    uint32_t stream = ledger_new_stream(job.worker->ledger);
    bool goes_on = true;

    while (emberq_wave_ballot(lanes, goes_on))
        goes_on = goes_on && may_push(job.worker) && lane_call(&job, stream, &dice);
}

static int lane_reply(const struct job *job, const emberq_gpu_message *request, uint32_t number)
{
    char *reply = replies[emberq_grid_thread()].bytes;
    struct value *value = &replies[emberq_grid_thread()].value;
    uint32_t size = book_offer(job->worker->book, number, request->size, reply);

    if (size == sizeof *value)
        return emberq_gpu_reply(job->queue, request, value, sizeof *value, EMBERQ_FOREVER);
    return emberq_gpu_reply(job->queue, request, reply, size, EMBERQ_FOREVER);
}

EMBERQ_KERNEL(serve_kernel, struct job, job)
{
    struct reader reader = reader_new(job.worker);
    uint64_t dice = lane_dice(&job);
    emberq_gpu_message request;
    int result;

    EMBERQ_FOR_EACH (job.queue, &request, &result) {
        uint32_t number = reader_receive(&reader, request.data, request.size, request.deliveries);
        int verdict = dice_verdict(&dice) == EMBERQ_ACK ? EMBERQ_ACK : EMBERQ_NACK;

        reader_will_settle(&reader, number, request.data, request.size, verdict);
        if (verdict == EMBERQ_NACK) {
            emberq_gpu_nack(job.queue, &request);
        } else if (dice_refuses(&dice)) {
            book_refuse(job.worker->book, number);
            emberq_gpu_ack(job.queue, &request);
        } else if (lane_reply(&job, &request, number)) {
            ledger_fault(job.worker->ledger, COUNT_FAILED, "a kernel's reply to %u", number);
        }
        worker_advance(job.worker, &dice);
    }
    store_relaxed(job.result, result);
}

static const char *launch(emberq_stream stream, const struct job *job)
{
    return job->queue.direction == EMBERQ_CALL
               ? EMBERQ_LAUNCH(stream, call_kernel, KERNEL_BLOCKS, KERNEL_THREADS, job)
               : EMBERQ_LAUNCH(stream, serve_kernel, KERNEL_BLOCKS, KERNEL_THREADS, job);
}

int play_kernel_caller(struct worker *worker)
{
    return play_kernel(worker, EMBERQ_CALL, (emberq_port_options)EMBERQ_PORT_OPTIONS_INIT, launch);
}

int play_kernel_server(struct worker *worker)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;

    options.max_reply = REPLY_MAX;
    return play_kernel(worker, EMBERQ_POP, options, launch);
}
