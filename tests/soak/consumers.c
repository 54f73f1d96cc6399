/* The host's consumers: one message at a time, out of order, out of a tray, and by copying. */
#include <errno.h>
#include <stdlib.h>

#include "soak/worker.h"
#include "support/values.h"

#define HELD_MAX 48
#define BATCH_MAX 16

struct hand {
    struct worker *worker;
    struct reader reader;
    emberq *queue;
    uint32_t count;
    emberq_message messages[HELD_MAX];
    uint32_t numbers[HELD_MAX];
};

static uint32_t hand_roll(struct hand *hand, uint32_t limit)
{
    return dice_below(&hand->worker->dice, limit);
}

static int hand_acquire(struct hand *hand, uint32_t wanted, int64_t timeout_ns)
{
    int got = emberq_acquire_batch(hand->queue, &hand->messages[hand->count], wanted, timeout_ns);

    for (int i = 0; i < got; i++, hand->count++) {
        const emberq_message *message = &hand->messages[hand->count];

        hand->numbers[hand->count] =
            reader_receive(&hand->reader, message->data, message->size, message->deliveries);
    }
    return got;
}

static void hand_will_settle(struct hand *hand, uint32_t first, uint32_t count, int verdict)
{
    for (uint32_t i = first; i < first + count; i++)
        reader_will_settle(&hand->reader, hand->numbers[i], hand->messages[i].data,
                           hand->messages[i].size, verdict);
}

static int hand_settle(struct hand *hand, uint32_t first, uint32_t count)
{
    struct worker *worker = hand->worker;
    int verdict = dice_verdict(&worker->dice);
    uint32_t rest = hand->count - first - count;

    hand_will_settle(hand, first, count, verdict);

    int result = verdict == EMBERQ_ACK && worker->answer
                     ? worker->answer(worker, hand->queue, &hand->messages[first],
                                      &hand->numbers[first], count)
                     : emberq_settle(hand->queue, &hand->messages[first], count, verdict);

    for (uint32_t i = first; !result && verdict == EMBERQ_ACK && i < first + count; i++)
        reader_did_ack(&hand->reader, hand->numbers[i]);
    memmove(&hand->messages[first], &hand->messages[first + count], rest * sizeof *hand->messages);
    memmove(&hand->numbers[first], &hand->numbers[first + count], rest * sizeof *hand->numbers);
    hand->count -= count;
    return result;
}

/* Settles runs from anywhere in the hand, until at most `left` messages are held. */
static int hand_thin_out(struct hand *hand, uint32_t left)
{
    int result = 0;

    while (!result && hand->count > left) {
        uint32_t first = hand_roll(hand, hand->count);

        result = hand_settle(hand, first, 1 + hand_roll(hand, hand->count - first));
    }
    return result;
}

static int take_one(struct hand *hand)
{
    int result = hand_acquire(hand, 1, EMBERQ_FOREVER);

    return result < 0 ? result : hand_settle(hand, 0, 1);
}

/* What it holds pins the ring, so it waits only with an empty hand. */
static int take_and_juggle(struct hand *hand)
{
    int got = hand_acquire(hand, 1 + hand_roll(hand, BATCH_MAX), hand->count ? 0 : EMBERQ_FOREVER);

    if (got < 0 && got != -EAGAIN)
        return got;
    return hand_thin_out(hand, got < 0 ? 0 : hand_roll(hand, HELD_MAX - BATCH_MAX));
}

/* Callers wait for what it keeps, so as a server it too waits only with an empty hand. */
static int take_and_keep(struct hand *hand)
{
    bool may_wait = !hand->worker->answer || !hand->count;
    int result = hand_acquire(hand, 1 + hand_roll(hand, BATCH_MAX), may_wait ? EMBERQ_FOREVER : 0);

    if (result > 0)
        result = emberq_keep(hand->queue, hand->messages, hand->count);
    if (result < 0 && result != -EAGAIN)
        return result;
    return hand_thin_out(hand, result < 0 ? 0 : HELD_MAX - BATCH_MAX);
}

/* One message in eight is a bare label. */
static int pop_one(struct hand *hand, char *buffer, size_t *size)
{
    int result =
        hand_roll(hand, 2)
            ? -EMSGSIZE
            : emberq_pop_value(hand->queue, (char(*)[sizeof(struct label)])buffer, EMBERQ_FOREVER);

    *size = sizeof(struct label);
    return result == -EMSGSIZE ? emberq_pop(hand->queue, buffer, BUFFER_SIZE, size, EMBERQ_FOREVER)
                               : result;
}

static int take_copies(struct hand *hand)
{
    char *buffer = hand->worker->desk->pop_buffers[0];
    size_t sizes[BATCH_MAX] = {0};
    bool single = hand_roll(hand, 2);
    int got = single ? pop_one(hand, buffer, sizes)
                     : emberq_pop_batch(hand->queue, buffer, BUFFER_SIZE, sizes,
                                        1 + hand_roll(hand, BATCH_MAX), EMBERQ_FOREVER);

    for (int i = 0; i < got + single; buffer += sizes[i++])
        reader_receive(&hand->reader, buffer, sizes[i], 0);
    return got;
}

static int consume(struct worker *worker, int (*take)(struct hand *hand))
{
    struct hand hand = {.worker = worker, .reader = reader_new(worker)};
    int result = emberq_open(&hand.queue, QUEUE_NAME, NULL);

    while (result >= 0 && (result = take(&hand)) >= 0 && !worker_is_due_to_retire(worker))
        worker_advance(worker, &worker->dice);
    hand_will_settle(&hand, 0, hand.count, EMBERQ_NACK);
    emberq_close(hand.queue);
    free(hand.reader.newest);
    return worker_status(worker, result);
}

int play_acquirer(struct worker *worker)
{
    return consume(worker, take_one);
}

int play_juggler(struct worker *worker)
{
    return consume(worker, take_and_juggle);
}

int play_keeper(struct worker *worker)
{
    return consume(worker, take_and_keep);
}

int play_popper(struct worker *worker)
{
    return consume(worker, take_copies);
}
