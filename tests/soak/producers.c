/* The host's producers: one message at a time, in batches, and in place. */
#include <errno.h>

#include "soak/worker.h"
#include "support/values.h"

#define BATCH_MAX 12

struct writer {
    struct worker *worker;
    emberq *queue;
    uint32_t stream;
};

static void writer_note(struct writer *writer, uint32_t number, bool pushed)
{
    ledger_note_push(writer->worker->ledger, number, pushed ? PUSH_DONE : PUSH_REFUSED);
}

static uint32_t writer_compose(struct writer *writer, char *message, uint32_t size)
{
    return ledger_compose(writer->worker->ledger, message, size, writer->stream);
}

static int push_one(struct writer *writer)
{
    _Alignas(struct label) char message[MESSAGE_MAX];
    uint32_t size = dice_size(&writer->worker->dice);
    uint32_t number = writer_compose(writer, message, size);
    int result = size == sizeof(struct label)
                     ? emberq_push_value(writer->queue, (struct label *)message, EMBERQ_FOREVER)
                     : emberq_push(writer->queue, message, size, EMBERQ_FOREVER);

    writer_note(writer, number, result == 0);
    return result;
}

/* What does not fit is given up, and must then never arrive. */
static int push_batch(struct writer *writer)
{
    static char messages[BATCH_MAX][MESSAGE_MAX];
    emberq_slice slices[BATCH_MAX];
    uint32_t numbers[BATCH_MAX];
    int count = 1 + (int)dice_below(&writer->worker->dice, BATCH_MAX);

    for (int i = 0; i < count; i++) {
        slices[i] = (emberq_slice){messages[i], dice_size(&writer->worker->dice)};
        numbers[i] = writer_compose(writer, messages[i], slices[i].size);
    }

    int pushed = emberq_push_batch(writer->queue, slices, count, EMBERQ_FOREVER);

    for (int i = 0; i < count; i++)
        writer_note(writer, numbers[i], i < pushed);
    return pushed;
}

static int push_in_place(struct writer *writer)
{
    uint64_t *dice = &writer->worker->dice;
    uint32_t size = dice_size(dice);
    uint32_t spare = dice_below(dice, 2) ? dice_below(dice, MESSAGE_MAX - size + 1) / 8 : 0;
    void *place;
    int result = emberq_reserve(writer->queue, &place, size + spare, EMBERQ_FOREVER);

    if (result)
        return result;

    uint32_t number = writer_compose(writer, place, size);

    if (dice_below(dice, 8) == 0) {
        writer_note(writer, number, false);
        return emberq_abort(writer->queue);
    }
    result = emberq_commit(writer->queue, size);
    writer_note(writer, number, result == 0);
    return result;
}

static int produce(struct worker *worker, int (*push)(struct writer *writer))
{
    struct writer writer = {worker, NULL, ledger_new_stream(worker->ledger)};
    int result = emberq_open(&writer.queue, QUEUE_NAME, NULL);

    /* At least once, to learn of the seal. */
    while (result >= 0 && (result = push(&writer)) >= 0 && worker_may_produce(worker))
        worker_advance(worker, &worker->dice);
    emberq_close(writer.queue);
    return worker_status(worker, result);
}

int play_pusher(struct worker *worker)
{
    return produce(worker, push_one);
}

int play_batcher(struct worker *worker)
{
    return produce(worker, push_batch);
}

int play_reserver(struct worker *worker)
{
    return produce(worker, push_in_place);
}
