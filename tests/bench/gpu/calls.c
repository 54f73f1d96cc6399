/*
 * A kernel's calls, of 16 B each way. In each lap every thread asks about a label, and compares the
 * reply with label_answer() of it.
 */
#include <stdio.h>
#include <string.h>

#include <emberq/gpu.h>

#include "bench/gpu/bench.h"

/* The host's memory. Only the bare flags use the two words, and only the launches the batch. */
struct desk {
    uint64_t asked, unused0[31];
    uint64_t answered, unused1[479];
    struct label batch[MAX_SENDERS];
};

struct outcome {
    struct receipt receipt; /* of the requests that were answered; a wrong reply is a fault */
    int64_t error;
};

struct asking {
    emberq_gpu port;
    struct desk *desk;
    struct outcome *outcome;
    struct label *batch;
    uint64_t *ticks; /* before the first call, and after each */
    uint32_t laps;
    uint32_t lap; /* of a batch */
};

/*
 * A fine clock, of a rate that the host works out. NVIDIA's clock of nanoseconds moves only every
 * microsecond on many cards, and AMD's cycle counter wraps within a millisecond on some.
 */
EMBERQ_INLINE uint64_t ticks_now(void)
{
#ifdef __CUDA_ARCH__
    return (uint64_t)clock64();
#else
    return emberq_raw_clock();
#endif
}

EMBERQ_INLINE void reply_check(struct receipt *receipt, struct label request, struct label reply)
{
    struct label right = label_answer(request);

    receipt_add(receipt, request);
    receipt->faults += reply.sender != right.sender || reply.sequence != right.sequence ||
                       reply.check != right.check;
}

EMBERQ_KERNEL(ask_by_call, struct asking, job)
{
    struct receipt receipt = {0, 0, 0};
    int result = 0;

    if (job.ticks)
        job.ticks[0] = ticks_now();
    for (uint32_t lap = 0; lap < job.laps && result == 0; lap++) {
        struct label request = label_make((uint32_t)emberq_grid_thread(), lap);
        struct label reply = {0, 0, 0};

        result = emberq_gpu_call(job.port, &request, sizeof request, &reply, sizeof reply, NULL,
                                 PATIENCE);
        if (job.ticks)
            job.ticks[lap + 1] = ticks_now();
        reply_check(&receipt, request, reply);
    }
    if (result < 0)
        emberq_atomic_store(&job.outcome->error, result, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    receipt_report(&job.outcome->receipt, receipt);
}

/* The floor: a word each way, which is its own flag, and so needs no fence. */
EMBERQ_KERNEL(ask_by_flag, struct asking, job)
{
    struct receipt receipt = {0, 0, 0};

    job.ticks[0] = ticks_now();
    for (uint32_t lap = 0; lap < job.laps; lap++) {
        struct label request = label_make(0, lap);

        emberq_atomic_store(&job.desk->asked, request.check, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
        for (uint32_t polls = 0; emberq_atomic_load(&job.desk->answered, EMBERQ_RELAXED,
                                                    EMBERQ_SCOPE_SYSTEM) != ~request.check;
             polls++) {
            if (polls > PATIENCE / 1000)
                return;
            if (polls > 1000)
                emberq_gpu_sleep(1000);
        }
        job.ticks[lap + 1] = ticks_now();
        receipt_add(&receipt, request);
    }
    receipt_report(&job.outcome->receipt, receipt);
}

/* One launch takes the last lap's replies, and leaves this lap's requests. */
EMBERQ_KERNEL(ask_by_batch, struct asking, job)
{
    uint32_t thread = (uint32_t)emberq_grid_thread();
    struct receipt receipt = {0, 0, 0};

    if (job.lap > 0)
        reply_check(&receipt, label_make(thread, job.lap - 1), job.batch[thread]);
    job.batch[thread] = label_make(thread, job.lap);
    receipt_report(&job.outcome->receipt, receipt);
}

static emberq_stream stream;
static struct desk *desk;
static struct asking job;

static void *on_device(size_t size)
{
    void *memory = NULL;

    bench_check(emberq_device_allocate(&memory, size));
    return memory;
}

static void copy(void *to, const void *from, size_t size)
{
    bench_check(emberq_stream_copy(stream, to, from, size));
}

/* A single thread's calls are timed one by one. */
static void run_begin(uint32_t threads, uint32_t laps)
{
    const struct outcome none = {{0, 0, 0}, 0};
    void *mapped = NULL;

    desk = (struct desk *)aligned_alloc(4096, sizeof *desk);
    if (!desk)
        bench_fail("out of memory");
    memset(desk, 0, sizeof *desk);
    bench_check(emberq_stream_create(&stream));
    bench_check(emberq_device_map(&mapped, desk, sizeof *desk));
    job.desk = (struct desk *)mapped;
    job.outcome = (struct outcome *)on_device(sizeof none);
    job.batch = (struct label *)on_device(sizeof desk->batch);
    job.ticks = threads == 1 ? (uint64_t *)on_device((laps + 1UL) * sizeof *job.ticks) : NULL;
    job.laps = laps;
    copy(job.outcome, &none, sizeof none);
}

/* The calls fill the run, so their ticks add up to the time that the host saw. */
static void time_each(struct timing *timing)
{
    uint64_t *ticks = (uint64_t *)calloc(job.laps + 1UL, sizeof *ticks);
    double *times = (double *)calloc(job.laps + 1UL, sizeof *times);

    if (!ticks || !times)
        bench_fail("out of memory");
    copy(ticks, job.ticks, (job.laps + 1UL) * sizeof *ticks);

    double all = (double)(ticks[job.laps] - ticks[0]);

    for (uint32_t lap = 0; lap < job.laps; lap++)
        times[lap] =
            timing->seconds * (all ? (double)(ticks[lap + 1] - ticks[lap]) / all : 1.0 / job.laps);
    bench_rank(timing, times, job.laps);
    timing->is_mean = !all;
    free(ticks);
    free(times);
}

/* Waits for the kernel, and checks what it got. */
static struct timing run_end(double started, uint32_t threads)
{
    struct outcome outcome = {{0, 0, 0}, 0};

    bench_check(emberq_stream_wait(stream));

    struct timing timing = bench_timed(started, (uint64_t)threads * job.laps);

    copy(&outcome, job.outcome, sizeof outcome);
    if (outcome.error) {
        char failure[128];

        snprintf(failure, sizeof failure, "a kernel's call failed: %s",
                 strerror((int)-outcome.error));
        bench_fail(failure);
    }
    bench_verify(outcome.receipt, threads, job.laps);
    if (job.ticks) {
        time_each(&timing);
        emberq_device_free(job.ticks);
    }
    emberq_stream_destroy(stream);
    emberq_device_unmap(desk);
    emberq_device_free(job.outcome);
    emberq_device_free(job.batch);
    free(desk);
    return timing;
}

/* An `in_flight` of 0 is the port's default. */
static struct timing through_port(uint32_t threads, uint32_t in_flight, uint32_t laps)
{
    emberq_options settings = EMBERQ_OPTIONS_INIT;
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_port *port = NULL;

    settings.flags = threads == 1 ? EMBERQ_BUSY_POLL : 0;
    settings.ring_size = 1UL << 20;
    options.queue = &settings;
    options.ring_size = QUEUE_BYTES;
    options.prefetch = in_flight;
    options.max_reply = sizeof(struct label);
    bench_check_queue(emberq_port_open(&port, "out", EMBERQ_CALL, &options));
    job.port = emberq_port_gpu(port);
    run_begin(threads, laps);
    reader_expect(threads == 1 ? FROM_CALLER : FROM_CALLERS, (uint64_t)threads * laps);

    double started = bench_now();

    bench_check(EMBERQ_LAUNCH(stream, ask_by_call, (threads + BLOCK - 1) / BLOCK,
                              threads < BLOCK ? threads : BLOCK, &job));

    struct timing timing = run_end(started, threads);

    bench_verify(reader_await(), threads, laps);
    emberq_port_close(port);
    bench_check_queue(emberq_delete("out", NULL));
    return timing;
}

struct timing call_by_port(uint32_t laps)
{
    return through_port(1, 0, laps);
}

struct timing call_by_flags(uint32_t laps)
{
    uint64_t last = 0;

    run_begin(1, laps);

    double started = bench_now();

    bench_check(EMBERQ_LAUNCH(stream, ask_by_flag, 1, 1, &job));
    for (uint32_t lap = 0; lap < laps; lap++) {
        double deadline = bench_now() + PATIENCE / 1e9;
        uint64_t word;

        while ((word = emberq_atomic_load(&desk->asked, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM)) ==
               last)
            bench_check(bench_now() > deadline ? "the kernel did not ask" : NULL);
        emberq_atomic_store(&desk->answered, ~word, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
        last = word;
    }
    return run_end(started, 1);
}

struct timing calls_by_port(uint32_t laps)
{
    return through_port(many_threads, many_threads, laps);
}

struct timing calls_by_default(uint32_t laps)
{
    return through_port(many_threads, 0, laps);
}

struct timing calls_by_launch(uint32_t laps)
{
    size_t size = many_threads * sizeof *job.batch;

    run_begin(many_threads, laps);

    double started = bench_now();

    for (job.lap = 0;; job.lap++) {
        bench_check(EMBERQ_LAUNCH(stream, ask_by_batch, many_threads / BLOCK, BLOCK, &job));
        if (job.lap == laps)
            return run_end(started, many_threads);
        copy(desk->batch, job.batch, size);
        for (uint32_t i = 0; i < many_threads; i++)
            desk->batch[i] = label_answer(desk->batch[i]);
        copy(job.batch, desk->batch, size);
    }
}
