/*
 * The workers' loops. Each file in queues/ includes this and defines the queue_ calls below, so all
 * contenders run the same code, with no indirect call in it. The loops are compiled again for the
 * small sizes, which gives header-only rings the fixed-size copies that their users would get.
 */
#pragma once

#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "bench/trial/crew.h"
#include "bench/trial/message.h"

/*
 * Each moves up to `count` messages and returns how many: 0 when full or empty. A contender that
 * can move more than one defines QUEUE_BATCHES.
 */
HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count);
HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count);

/* A contender that CAN_LEND defines QUEUE_LENDS and these too. NULL means full or empty. */
#ifdef QUEUE_LENDS
HOT void *queue_reserve(void *end, size_t size);
HOT void queue_commit(void *end, void *message, size_t size);
HOT const void *queue_acquire(void *end, size_t size);
HOT void queue_release(void *end, const void *message);
#endif

/* For contenders that carry a length: true, or a failure if it is not the one that was sent. */
HOT bool sized(size_t actual, size_t size)
{
    if (actual != size)
        fail("corrupt message: %zu bytes came for %zu", actual, size);
    return true;
}

/* The same for a system call's result, where -1 with EAGAIN means full or empty. */
HOT bool transferred(ssize_t result, size_t size, const char *call)
{
    require(result >= 0 || errno == EAGAIN || errno == EINTR, call);
    return result >= 0 && sized(result, size);
}

struct flow {
    void *in;
    void *out;
    size_t size;
    size_t batch;
    size_t stride;
    uint64_t *buffer;
    uint64_t *newest; /* by producer, the last tag received */
    uint64_t tag;     /* the next to send */
    uint64_t sent;
    uint64_t sent_digest;
    uint64_t received;
    uint64_t received_digest;
    struct tally *progress;
    bool in_place;
    bool ended;
};

static inline void flow_stall(void)
{
    if (settings.wait == WAIT_BACKOFF)
        spin_for(settings.backoff_ns);
    else if (settings.wait == WAIT_YIELD)
        sched_yield();
    else
        cpu_relax();
}

/* Sends `count` messages with the tags from `tag` on. In place, `count` is 1. */
HOT void flow_write(struct flow *flow, uint64_t tag, size_t count)
{
    size_t words = flow->size / sizeof(uint64_t);

#ifdef QUEUE_LENDS
    if (flow->in_place) {
        void *message;

        while (!(message = queue_reserve(flow->out, flow->size)))
            flow_stall();
        message_fill(message, flow->size, flow->stride, tag);
        queue_commit(flow->out, message, flow->size);
        return;
    }
#endif
    for (size_t i = 0; i < count; i++)
        message_fill(flow->buffer + i * words, flow->size, flow->stride, tag + i);
    for (size_t done = 0; done < count;) {
        size_t moved = queue_send(flow->out, flow->buffer + done * words, flow->size, count - done);

        if (!moved)
            flow_stall();
        done += moved;
    }
}

HOT void flow_send(struct flow *flow)
{
    flow_write(flow, flow->tag, flow->batch);
    for (size_t i = 0; i < flow->batch; i++)
        flow->sent_digest += tag_digest(flow->tag++);
    flow->sent += flow->batch;
}

HOT void flow_accept(struct flow *flow, const void *message)
{
    uint64_t tag = message_check(message, flow->size, flow->stride);
    uint64_t producer = tag >> TAG_SHIFT;

    if (tag == TAG_END) {
        flow->ended = true;
        return;
    }
    if (producer >= CREW_MAX || tag <= flow->newest[producer])
        fail("message repeated or out of order: the one tagged %#lx", tag);
    flow->newest[producer] = tag;
    flow->received_digest += tag_digest(tag);
    flow->received++;
}

HOT void flow_read(struct flow *flow)
{
    size_t count;

#ifdef QUEUE_LENDS
    if (flow->in_place) {
        const void *message;

        while (!(message = queue_acquire(flow->in, flow->size)))
            flow_stall();
        flow_accept(flow, message);
        queue_release(flow->in, message);
        return;
    }
#endif
    while (!(count = queue_receive(flow->in, flow->buffer, flow->size, flow->batch)))
        flow_stall();
    for (size_t i = 0; i < count && i < flow->batch; i++)
        flow_accept(flow, (const char *)flow->buffer + i * flow->size);
}

HOT void flow_receive(struct flow *flow)
{
    flow_read(flow);
    atomic_store_explicit(&flow->progress->count, flow->received, memory_order_relaxed);
}

/* With a backlog, the two sides take turns. */
HOT void produce(struct flow *flow)
{
    uint64_t turn = settings.backlog ? settings.backlog : UINT64_MAX;

    while (phase_now() != PHASE_STOP) {
        flow_send(flow);
        if (flow->sent < turn)
            continue;
        atomic_store(&board->filled, flow->sent);
        while (atomic_load(&board->received[0].count) < flow->sent && phase_now() != PHASE_STOP)
            spin_for(2 * MICROSECOND); /* each look costs the consumer a cache miss */
        turn = flow->sent + settings.backlog;
    }
    atomic_store(&board->filled, UINT64_MAX);
    if (atomic_fetch_add(&board->producers_done, 1) + 1 == settings.producers)
        for (unsigned i = 0; i < settings.consumers; i++)
            flow_write(flow, TAG_END, 1);
}

HOT void consume(struct flow *flow)
{
    uint64_t turn = settings.backlog ? 0 : UINT64_MAX;

    while (!flow->ended) {
        if (flow->received < turn)
            flow_receive(flow);
        else
            turn = atomic_load(&board->filled);
    }
}

/* With a gap, both sides keep the message for that long, and that time does not count. */
HOT void ping(struct flow *flow)
{
    size_t count = 0;

    for (enum phase phase; (phase = phase_now()) != PHASE_STOP;) {
        if (settings.gap_ns)
            spin_for(settings.gap_ns);

        int64_t start = now_ns();

        for (uint64_t i = 0; i < settings.count; i++)
            flow_send(flow);
        for (uint64_t i = 0; i < settings.count; i++)
            flow_receive(flow);

        int64_t trip = now_ns() - start - atomic_load(&board->held_ns);

        if (phase == PHASE_MEASURE && count < SAMPLES_MAX)
            board->samples[count++] = trip < UINT32_MAX ? trip : UINT32_MAX;
        board->sample_count = count;
    }
    flow_write(flow, TAG_END, 1);
}

HOT void echo(struct flow *flow)
{
    struct rusage before;
    struct rusage after;

    getrusage(RUSAGE_SELF, &before);
    for (flow_receive(flow); !flow->ended; flow_receive(flow)) {
        if (settings.gap_ns)
            atomic_store_explicit(&board->held_ns, spin_for(settings.gap_ns), memory_order_relaxed);
        flow_send(flow);
    }
    getrusage(RUSAGE_SELF, &after);
    board->echo_sleeps = after.ru_nvcsw - before.ru_nvcsw;
}

HOT void work_as(struct worker *worker, size_t size, size_t batch, bool in_place, bool streams)
{
    uint64_t newest[CREW_MAX] = {0};
    struct flow flow = {
        .in = worker->in,
        .out = worker->out,
        .size = size,
        .batch = batch,
        .stride = message_stride(),
        .buffer = aligned_alloc(4096, (size * batch + 4095) / 4096 * 4096),
        .newest = newest,
        .tag = TAG_FIRST(worker->index),
        .progress = &board->received[worker->index],
        .in_place = in_place,
    };

    require(flow.buffer, "aligned_alloc");
    memset(flow.buffer, 0x5a, size * batch);
    if (streams && worker->role == ROLE_PRODUCE)
        produce(&flow);
    else if (streams)
        consume(&flow);
    else if (worker->role == ROLE_PING)
        ping(&flow);
    else
        echo(&flow);
    if (worker->out)
        board->sent[worker->index] = (struct tally){flow.sent, flow.sent_digest};
    if (worker->in)
        flow.progress->digest = flow.received_digest;
    free(flow.buffer);
}

/* Each shape is a function of its own, which keeps its loop in registers and is quick to compile.
 */
#define SHAPE(name, ...)                                                                           \
    static __attribute__((noinline, unused)) void name(struct worker *worker)                      \
    {                                                                                              \
        work_as(worker, __VA_ARGS__);                                                              \
    }

SHAPE(stream_singles_of_16, 16, 1, false, true)
SHAPE(stream_singles_of_64, 64, 1, false, true)
SHAPE(stream_batches_of_16, 16, settings.batch, false, true)
SHAPE(stream_batches_of_64, 64, settings.batch, false, true)
SHAPE(stream_any, settings.size, settings.batch, settings.zero_copy, true)
SHAPE(trip_of_64, 64, 1, false, false)
SHAPE(trip_of_any, settings.size, 1, settings.zero_copy, false)

static void work(struct worker *worker)
{
    size_t copied = settings.zero_copy ? 0 : settings.size;
    void (*shape)(struct worker *) = stream_any;

    if (worker->role == ROLE_PING || worker->role == ROLE_ECHO)
        shape = copied == 64 ? trip_of_64 : trip_of_any;
    else if (settings.batch == 1 && (copied == 16 || copied == 64))
        shape = copied == 16 ? stream_singles_of_16 : stream_singles_of_64;
#ifdef QUEUE_BATCHES
    else if (copied == 16 || copied == 64)
        shape = copied == 16 ? stream_batches_of_16 : stream_batches_of_64;
#endif
    shape(worker);
}
