/* The producer and the consumer that are kernels. They use the ledger, so the host back end only.
 */
#include <errno.h>

#include <emberq/gpu.h>

#include "core/sync.h"
#include "soak/worker.h"

struct job {
    emberq_gpu queue;
    const struct worker *worker;
    int *result; /* a lane's error */
};

static uint64_t lane_dice(const struct job *job)
{
    return scramble(job->worker->dice + emberq_grid_thread());
}

EMBERQ_KERNEL(push_kernel, struct job, job)
{
    const struct worker *worker = job.worker;
    uint64_t dice = lane_dice(&job);
    uint32_t stream = ledger_new_stream(worker->ledger);
    char message[MESSAGE_MAX];

    while (worker_may_produce(worker) && !load_relaxed(&worker->desk->sealed)) {
        uint32_t size = dice_size(&dice);
        uint32_t number = ledger_compose(worker->ledger, message, size, stream);
        int64_t timeout_ns = dice_below(&dice, 16) ? EMBERQ_FOREVER : 0;
        int result = emberq_gpu_push(job.queue, message, size, timeout_ns);

        ledger_note_push(worker->ledger, number, result ? PUSH_REFUSED : PUSH_DONE);
        if (result == 0) {
            worker_advance(worker, &dice);
        } else if (result != -EAGAIN) {
            store_relaxed(job.result, result);
            break;
        }
    }
}

static int lane_acquire(const struct job *job, struct reader *reader, uint64_t *dice)
{
    emberq_gpu_message message;
    int result = emberq_gpu_acquire(job->queue, &message, EMBERQ_FOREVER);

    if (result)
        return result;

    uint32_t number = reader_receive(reader, message.data, message.size, message.deliveries);
    int verdict = dice_verdict(dice) == EMBERQ_ACK ? EMBERQ_ACK : EMBERQ_NACK;

    reader_will_settle(reader, number, message.data, message.size, verdict);
    if (verdict == EMBERQ_ACK)
        emberq_gpu_ack(job->queue, &message);
    else
        emberq_gpu_nack(job->queue, &message);
    return 0;
}

static int lane_pop(const struct job *job, struct reader *reader)
{
    char *buffer = job->worker->desk->pop_buffers[emberq_grid_thread()];
    uint32_t size = 0;
    int result = emberq_gpu_pop(job->queue, buffer, BUFFER_SIZE, &size, EMBERQ_FOREVER);

    if (result == 0)
        reader_receive(reader, buffer, size, 0);
    return result;
}

/* It never retires: a port hands back unread what no lane has seen, which would look reordered. */
EMBERQ_KERNEL(pop_kernel, struct job, job)
{
    struct reader reader = reader_new(job.worker);
    uint64_t dice = lane_dice(&job);
    int result;

    reader.is_kernel = true;
    do {
        result =
            emberq_block_index() ? lane_pop(&job, &reader) : lane_acquire(&job, &reader, &dice);
        if (result == 0)
            worker_advance(job.worker, &dice);
    } while (result == 0 || result == -EAGAIN);
    store_relaxed(job.result, result);
    free(reader.newest);
}

static const char *job_run(const struct job *job)
{
    emberq_stream stream;
    const char *failure = emberq_stream_create(&stream);

    if (failure)
        return failure;
    failure = job->queue.direction == EMBERQ_PUSH
                  ? EMBERQ_LAUNCH(stream, push_kernel, KERNEL_BLOCKS, KERNEL_THREADS, job)
                  : EMBERQ_LAUNCH(stream, pop_kernel, KERNEL_BLOCKS, KERNEL_THREADS, job);
    if (!failure)
        failure = emberq_stream_wait(stream);
    emberq_stream_destroy(stream);
    return failure;
}

static int play_kernel(struct worker *worker, int direction)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_port *port;

    options.ring_size = 16384 << dice_below(&worker->dice, 3);
    options.prefetch = 1 + dice_below(&worker->dice, 64);

    int result = emberq_port_open(&port, QUEUE_NAME, direction, &options);
    const char *failure =
        result ? NULL : job_run(&(struct job){emberq_port_gpu(port), worker, &result});

    if (failure)
        ledger_fault(worker->ledger, COUNT_FAILED, "%s", failure);
    emberq_port_close(port);
    return worker_status(worker, result);
}

int play_kernel_pusher(struct worker *worker)
{
    return play_kernel(worker, EMBERQ_PUSH);
}

int play_kernel_consumer(struct worker *worker)
{
    return play_kernel(worker, EMBERQ_POP);
}
