/* The producer and the consumer that are kernels. They use the ledger, so the host back end only.
 */
#include "soak/kernels.h"

#include <errno.h>

#include "core/sync.h"

#ifdef RELEASED /* 0.1.0 has only the plain calls */
#define emberq_gpu_push_value(queue, value, timeout)                                               \
    emberq_gpu_push(queue, value, sizeof *(value), timeout)
#define emberq_gpu_push_block(...) push_by_first_thread(__VA_ARGS__)
#define emberq_gpu_pop_value(...) (-EMSGSIZE)
#define EMBERQ_FOR_EACH(queue, message, result)                                                    \
    while ((*(result) = emberq_gpu_acquire(queue, message, EMBERQ_FOREVER)) == 0 ||                \
           *(result) == -EAGAIN)                                                                   \
        if (*(result) == 0)

static int push_by_first_thread(emberq_gpu queue, const void *data, uint32_t size, int64_t timeout)
{
    static int result;

    if (emberq_block_thread() == 0)
        result = emberq_gpu_push(queue, data, size, timeout);
    emberq_block_sync();
    return result;
}
#endif

/* What a block's first thread has composed for all of them to push. */
struct notice {
    uint32_t size; /* 0 once there is no more */
    char message[MESSAGE_MAX];
};

/* Returns whether to go on. */
static bool note_push(const struct job *job, uint32_t number, int result, uint64_t *dice)
{
    ledger_note_push(job->worker->ledger, number, result ? PUSH_REFUSED : PUSH_DONE);
    if (result == 0)
        worker_advance(job->worker, dice);
    else if (result != -EAGAIN)
        store_relaxed(job->result, result);
    return result == 0 || result == -EAGAIN;
}

static bool lane_push(const struct job *job, uint32_t stream, uint64_t *dice)
{
    union {
        char bytes[MESSAGE_MAX];
        struct value value;
    } message;
    uint32_t way = dice_below(dice, 4);
    uint32_t size = way < 2 ? dice_size(dice) : sizeof message.value;
    uint32_t number = ledger_compose(job->worker->ledger, message.bytes, size, stream);
    uint32_t split = dice_below(dice, sizeof(struct label));
    int64_t timeout_ns = dice_below(dice, 16) ? EMBERQ_FOREVER : 0;
    int result;

    if (way == 0)
        result = emberq_gpu_push(job->queue, message.bytes, size, timeout_ns);
    else if (way == 1)
        result = emberq_gpu_push_gather(job->queue, message.bytes, split, message.bytes + split,
                                        size - split, timeout_ns);
    else
        result = emberq_gpu_push_value(job->queue, &message.value, timeout_ns);
    return note_push(job, number, result, dice);
}

static bool block_push(const struct job *job, uint32_t stream, uint64_t *dice)
{
    struct notice *notice = job->notice;
    bool is_first = emberq_block_thread() == 0;
    uint32_t number = 0;

    if (is_first) {
        notice->size = may_push(job->worker) ? dice_size(dice) : 0;
        if (notice->size)
            number = ledger_compose(job->worker->ledger, notice->message, notice->size, stream);
    }
    emberq_block_sync();
    if (!notice->size)
        return false;

    int result = emberq_gpu_push_block(job->queue, notice->message, notice->size, EMBERQ_FOREVER);

    if (is_first)
        note_push(job, number, result, dice);
    return result == 0;
}

EMBERQ_KERNEL(push_kernel, struct job, job)
{
    uint64_t dice = lane_dice(&job);
    uint32_t stream = ledger_new_stream(job.worker->ledger);

    if (emberq_block_index() == 0 && job.worker->dice % 2)
        while (block_push(&job, stream, &dice))
            continue;
    else
        while (may_push(job.worker) && lane_push(&job, stream, &dice))
            continue;
}

static int lanes_acquire(const struct job *job, struct reader *reader, uint64_t *dice)
{
    emberq_gpu_message message;
    int result;

    EMBERQ_FOR_EACH (job->queue, &message, &result) {
        uint32_t number = reader_receive(reader, message.data, message.size, message.deliveries);
        int verdict = dice_verdict(dice) == EMBERQ_ACK ? EMBERQ_ACK : EMBERQ_NACK;

        reader_will_settle(reader, number, message.data, message.size, verdict);
        if (verdict == EMBERQ_ACK)
            emberq_gpu_ack(job->queue, &message);
        else
            emberq_gpu_nack(job->queue, &message);
        worker_advance(job->worker, dice);
    }
    return result;
}

/*
 * A lane asks for a value only once it has had another size. Before that, a misfit could be found
 * late and be handed back, which would look reordered.
 */
static int lanes_pop(const struct job *job, struct reader *reader, uint64_t *dice)
{
    char *buffer = job->worker->desk->pop_buffers[emberq_grid_thread()];
    uint64_t lanes = emberq_wave_active();
    bool is_mixed = false;
    int result;

    do {
        uint32_t size = sizeof(struct value);

        result = is_mixed ? emberq_gpu_pop_value(job->queue, (struct value *)buffer, EMBERQ_FOREVER)
                          : -EMSGSIZE;
        if (result == -EMSGSIZE)
            result = emberq_gpu_pop(job->queue, buffer, BUFFER_SIZE, &size, EMBERQ_FOREVER);
        if (result == 0) {
            is_mixed |= size != sizeof(struct value);
            reader_receive(reader, buffer, size, 0);
            worker_advance(job->worker, dice);
        }
    } while (emberq_wave_ballot(lanes, result == 0 || result == -EAGAIN));
    return result;
}

/* It never retires: a port hands back unread what no lane has seen, which would look reordered. */
EMBERQ_KERNEL(pop_kernel, struct job, job)
{
    struct reader reader = reader_new(job.worker);
    uint64_t dice = lane_dice(&job);

    reader.is_kernel = true;
    store_relaxed(job.result,
                  (emberq_block_index() ? lanes_pop : lanes_acquire)(&job, &reader, &dice));
    free(reader.newest);
}

static const char *launch_own(emberq_stream stream, const struct job *job)
{
    return job->queue.direction == EMBERQ_PUSH
               ? EMBERQ_LAUNCH(stream, push_kernel, KERNEL_BLOCKS, KERNEL_THREADS, job)
               : EMBERQ_LAUNCH(stream, pop_kernel, KERNEL_BLOCKS, KERNEL_THREADS, job);
}

static const char *job_run(const struct job *job, job_launcher *launch)
{
    emberq_stream stream;
    const char *failure = emberq_stream_create(&stream);

    if (failure)
        return failure;
    failure = launch(stream, job);
    if (!failure)
        failure = emberq_stream_wait(stream);
    emberq_stream_destroy(stream);
    return failure;
}

int play_kernel(struct worker *worker, int direction, emberq_port_options options,
                job_launcher *launch)
{
    static struct notice notice;
    emberq_port *port;

    options.ring_size = 16384 << dice_below(&worker->dice, 3);
    options.prefetch = 1 + dice_below(&worker->dice, worker->book ? LANES : 64);

    int result = emberq_port_open(&port, QUEUE_NAME, direction, &options);
    const char *failure =
        result ? NULL
               : job_run(&(struct job){emberq_port_gpu(port), worker, &result, &notice}, launch);

    if (failure)
        ledger_fault(worker->ledger, COUNT_FAILED, "%s", failure);
    emberq_port_close(port);
    return worker_status(worker, result);
}

int play_kernel_pusher(struct worker *worker)
{
    return play_kernel(worker, EMBERQ_PUSH, (emberq_port_options)EMBERQ_PORT_OPTIONS_INIT,
                       launch_own);
}

int play_kernel_consumer(struct worker *worker)
{
    return play_kernel(worker, EMBERQ_POP, (emberq_port_options)EMBERQ_PORT_OPTIONS_INIT,
                       launch_own);
}
