/*
 * One consumer of a push port's ring. The producer stands in for a GPU, which the host back end is
 * too slow to do: it writes the ring as waves do, with each wave's first stamp last, and waits for
 * `freed`. Its stores come from a CPU's cache, and not over a bus.
 */
#include <emberq/gpu.h>

#define QUEUE_BATCHES
#include "bench/queues/emberq_ends.h"
#include "bench/trial/sender.h"

#define LANES 32
#define AHEAD 1024

struct waves {
    emberq_gpu port;
    uint64_t tail;
    uint64_t limit;
};

static void *attach_waves(void *name, bool sending)
{
    static struct waves waves;

    if (!sending)
        return attach(name, false);
    waves.port = emberq_port_gpu(sender_open(name, true).port);
    waves.tail = waves.limit = waves.port.base;
    return &waves;
}

HOT struct emberq_record *record_at(const emberq_gpu *port, uint64_t position)
{
    return (struct emberq_record *)(port->data + (EMBERQ_BYTES(position) & (port->size - 1)));
}

/* Waits until there is room as far as `end`, and then leaves the consumer an eighth of the ring. */
static void await_room(struct waves *waves, uint64_t end)
{
    const uint64_t *freed = (const uint64_t *)waves->port.level;
    uint64_t size = EMBERQ_POSITION(waves->port.size);

    while ((int64_t)((waves->limit = __atomic_load_n(freed, __ATOMIC_ACQUIRE) + size) - end) <
           (int64_t)size / 8)
        spin_for(10 * MICROSECOND);
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    struct waves *waves = end;
    const emberq_gpu port = waves->port;
    const uint64_t first = waves->tail;
    const uint64_t span = EMBERQ_POSITION(EMBERQ_SPAN(size));

    count = count < LANES ? count : LANES;
    waves->tail += count * span;
    if ((int64_t)(waves->limit - waves->tail) < 0)
        await_room(waves, waves->tail);
    for (size_t lane = 0; lane < count; lane++) {
        uint64_t position = first + lane * span;
        struct emberq_record *record = record_at(&port, position);

        __builtin_prefetch((char *)record + AHEAD, 1);
        record->stamp = lane ? position ^ port.salt ^ EMBERQ_STAMP_INNER : 0;
        record->shape = EMBERQ_SHAPE(size, EMBERQ_SPAN(size));
        memcpy(record + 1, (const char *)messages + lane * size, size);
    }
    __atomic_store_n(&record_at(&port, first)->stamp, first ^ port.salt, __ATOMIC_RELEASE);
    return count;
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    int result = emberq_pop_records(end, messages, size, count, timeout);

    return succeeded(result) ? result : 0;
}

const struct contender wave_contenders[] = {
    {"emberq-waves", NULL, CAN_BLOCK, create, attach_waves, work},
    {0},
};
