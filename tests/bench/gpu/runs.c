/*
 * The timed runs. Queues, ports and memory are set up outside the timed part, which ends only when
 * the receiver has checked the last message.
 */
#include <string.h>

#include "bench/gpu/kernels.h"

#define COPY_BYTES (16UL << 20)
#define LARGE_QUEUE_BYTES (32UL << 20)
#define FEW_THREADS 4096U /* enough to keep a tray or a ring of large messages busy */
#define PREFETCH 16384U
#define IDLE_GAP_NS 5000000U

static emberq_device_info device;
static emberq_stream stream;
static struct fifo *host_fifo;
static struct label *pinned;
static struct mailbox *mailbox; /* in the last page of `pinned` */
static struct job job;
static struct checker checker;
static uint32_t quarter_threads, few_threads;

uint32_t many_threads;

#define launch(kernel, threads)                                                                    \
    bench_check(EMBERQ_LAUNCH(stream, kernel, ((threads) + BLOCK - 1) / BLOCK,                     \
                              (threads) < BLOCK ? (threads) : BLOCK, &job))

static void copy(void *to, const void *from, size_t size)
{
    bench_check(emberq_stream_copy(stream, to, from, size));
}

/* Waits for the kernel, and takes and clears its receipt. */
static struct receipt device_receipt(void)
{
    const struct receipt none = {0, 0, 0};
    struct receipt receipt = none;

    copy(&receipt, &job.device->receipt, sizeof receipt);
    copy(&job.device->receipt, &none, sizeof none);
    return receipt;
}

/* Opens a port on a new queue: "in" for the kernel's pops, or "out" for its pushes. */
static emberq_port *port_open(int direction, uint64_t ring_size, uint32_t flags)
{
    const char *name = direction == EMBERQ_POP ? "in" : "out";
    emberq_options settings = EMBERQ_OPTIONS_INIT;
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_port *port = NULL;

    /* A container's /dev/shm is small, so a ring that the host does not push to is too. */
    settings.flags = EMBERQ_FRESH;
    settings.ring_size = direction == EMBERQ_POP ? ring_size : 1UL << 20;
    options.ring_size = ring_size;
    options.prefetch = PREFETCH;
    bench_check_queue(emberq_create(name, &settings));
    settings.flags = flags;
    options.queue = &settings;
    bench_check_queue(emberq_port_open(&port, name, direction, &options));
    *(direction == EMBERQ_POP ? &job.in : &job.out) = emberq_port_gpu(port);
    return port;
}

static void port_close(emberq_port *port, const char *name)
{
    bench_check(emberq_stream_wait(stream));
    emberq_port_close(port);
    bench_check_queue(emberq_delete(name, NULL));
}

static emberq *queue_open(const char *name, uint32_t flags)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    emberq *queue = NULL;

    options.flags = flags;
    bench_check_queue(emberq_open(&queue, name, &options));
    return queue;
}

/* Kernel to host */

static struct timing to_reader(enum source source, uint32_t threads, uint32_t laps)
{
    emberq_port *port =
        port_open(EMBERQ_PUSH, source == FROM_QUEUE_LARGE ? LARGE_QUEUE_BYTES : QUEUE_BYTES, 0);
    uint64_t count = (uint64_t)threads * laps;

    job.laps = laps;
    reader_expect(source, count);

    double started = bench_now();

    if (source == FROM_QUEUE)
        launch(push_small, threads);
    else if (source == FROM_QUEUE_LARGE)
        launch(push_large, threads);
    else
        launch(fifo_push, threads);

    struct receipt receipt = reader_await();
    struct timing timing = bench_timed(started, count);

    port_close(port, "out");
    bench_verify(receipt, threads, laps);
    return timing;
}

static struct timing to_host_by_launch(uint32_t threads, uint32_t laps)
{
    memset(&checker, 0, sizeof checker);

    double started = bench_now();

    for (job.lap = 0; job.lap < laps; job.lap++) {
        launch(batch_fill, threads);
        copy(pinned, job.batch, threads * sizeof *pinned);
        checker_take(&checker, pinned, threads);
    }

    struct timing timing = bench_timed(started, (uint64_t)threads * laps);

    bench_verify(checker.receipt, threads, laps);
    return timing;
}

struct timing stream_by_queue(uint32_t laps)
{
    return to_reader(FROM_QUEUE, many_threads, laps);
}

struct timing stream_by_fifo(uint32_t laps)
{
    return to_reader(FROM_FIFO, many_threads, laps);
}

struct timing stream_by_launch(uint32_t laps)
{
    return to_host_by_launch(many_threads, laps);
}

struct timing quarter_by_queue(uint32_t laps)
{
    return to_reader(FROM_QUEUE, quarter_threads, laps);
}

struct timing quarter_by_fifo(uint32_t laps)
{
    return to_reader(FROM_FIFO, quarter_threads, laps);
}

struct timing quarter_by_launch(uint32_t laps)
{
    return to_host_by_launch(quarter_threads, laps);
}

struct timing trickle_by_queue(uint32_t laps)
{
    return to_reader(FROM_QUEUE, 1, laps);
}

struct timing trickle_by_fifo(uint32_t laps)
{
    return to_reader(FROM_FIFO, 1, laps);
}

struct timing trickle_by_launch(uint32_t laps)
{
    return to_host_by_launch(1, laps);
}

struct timing bulk_by_queue(uint32_t laps)
{
    return to_reader(FROM_QUEUE_LARGE, few_threads, laps);
}

/* The ceiling for the bus, so only the copies are timed, and the last one is checked. */
struct timing bulk_by_copy(uint32_t laps)
{
    for (size_t at = 0; at < COPY_BYTES; at += PATTERN_SIZE)
        memcpy((char *)pinned + at, pattern, PATTERN_SIZE);
    copy(job.batch, pinned, COPY_BYTES);
    memset(pinned, 0, COPY_BYTES);

    double started = bench_now();

    for (uint32_t lap = 0; lap < laps; lap++)
        copy(pinned, job.batch, COPY_BYTES);

    struct timing timing = bench_timed(started, laps * (COPY_BYTES / LARGE_SIZE));

    for (size_t at = 0; at < COPY_BYTES; at += PATTERN_SIZE)
        if (memcmp((char *)pinned + at, pattern, PATTERN_SIZE) != 0)
            bench_fail("a copy arrived damaged");
    return timing;
}

/* Host to kernel */

static void batch_make(uint32_t lap)
{
    for (uint32_t i = 0; i < few_threads; i++)
        pinned[i] = label_make(i, lap);
}

static struct timing fed(double started, uint32_t laps)
{
    bench_check(emberq_stream_wait(stream));

    struct timing timing = bench_timed(started, (uint64_t)few_threads * laps);

    bench_verify(device_receipt(), few_threads, laps);
    return timing;
}

struct timing feed_by_queue(uint32_t laps)
{
    emberq_port *port = port_open(EMBERQ_POP, QUEUE_BYTES, 0);
    emberq *queue = queue_open("in", 0);
    double started = bench_now();

    launch(pop_small, few_threads);
    for (uint32_t lap = 0; lap < laps; lap++) {
        batch_make(lap);
        for (size_t done = 0; done < few_threads;) {
            int count = emberq_push_records(queue, pinned + done, sizeof *pinned,
                                            few_threads - done, PATIENCE);

            bench_check_queue(count);
            done += (size_t)count;
        }
    }
    bench_check_queue(emberq_seal(queue));

    struct timing timing = fed(started, laps);

    emberq_close(queue);
    port_close(port, "in");
    return timing;
}

struct timing feed_by_launch(uint32_t laps)
{
    double started = bench_now();

    for (uint32_t lap = 0; lap < laps; lap++) {
        batch_make(lap);
        copy(job.batch, pinned, few_threads * sizeof *pinned);
        launch(batch_take, few_threads);
    }
    return fed(started, laps);
}

/* There and back */

static emberq *questions, *answers;

static void trip_by_queue(void)
{
    bench_check_queue(emberq_push(questions, &pinned[0], sizeof *pinned, PATIENCE));
    bench_check_queue(emberq_pop(answers, &pinned[1], sizeof *pinned, NULL, PATIENCE));
}

static void trip_by_flags(void)
{
    uint32_t lap = pinned[0].sequence + 1;
    double deadline = bench_now() + PATIENCE / 1e9;

    emberq_atomic_store(&mailbox->asked, lap, EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
    while (emberq_atomic_load(&mailbox->answered, EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM) != lap)
        bench_check(bench_now() > deadline ? "the kernel did not answer" : NULL);
    pinned[1] = mailbox->answer;
}

static void trip_by_launch(void)
{
    copy(&job.batch[0], &pinned[0], sizeof *pinned);
    launch(batch_echo, 1);
    copy(&pinned[1], &job.batch[1], sizeof *pinned);
}

static struct timing time_trips(void (*trip)(void), uint32_t laps, uint32_t gap_ns)
{
    double *times = (double *)calloc(laps + 1, sizeof *times);
    double started = bench_now();

    if (!times)
        bench_fail("out of memory");
    memset(&checker, 0, sizeof checker);
    for (uint32_t lap = 0; lap < laps; lap++) {
        pinned[0] = label_make(0, lap);
        if (gap_ns)
            emberq_host_sleep(gap_ns);
        times[lap] = -bench_now();
        trip();
        times[lap] += bench_now();
        checker_take(&checker, &pinned[1], 1);
    }

    struct timing timing = bench_timed(started, laps);

    bench_rank(&timing, times, laps);
    free(times);
    bench_verify(checker.receipt, 1, laps);
    return timing;
}

static struct timing echo_through(bool holds, uint32_t flags, uint32_t laps, uint32_t gap_ns)
{
    emberq_port *in = port_open(EMBERQ_POP, QUEUE_BYTES, flags);
    emberq_port *out = port_open(EMBERQ_PUSH, QUEUE_BYTES, flags);

    questions = queue_open("in", flags);
    answers = queue_open("out", flags);
    job.laps = laps;
    if (holds)
        launch(echo_held, 1);
    else
        launch(echo, 1);

    struct timing timing = time_trips(trip_by_queue, laps, gap_ns);

    emberq_close(questions);
    emberq_close(answers);
    port_close(in, "in");
    port_close(out, "out");
    return timing;
}

struct timing echo_by_flags(uint32_t laps)
{
    memset(mailbox, 0, sizeof *mailbox);
    job.laps = laps;
    launch(echo_bare, 1);

    struct timing timing = time_trips(trip_by_flags, laps, 0);

    bench_check(emberq_stream_wait(stream));
    return timing;
}

struct timing echo_by_queue(uint32_t laps)
{
    return echo_through(false, EMBERQ_BUSY_POLL, laps, 0);
}

struct timing echo_by_default(uint32_t laps)
{
    return echo_through(false, 0, laps, 0);
}

struct timing echo_by_holding(uint32_t laps)
{
    return echo_through(true, EMBERQ_BUSY_POLL, laps, 0);
}

struct timing echo_by_launch(uint32_t laps)
{
    return time_trips(trip_by_launch, laps, 0);
}

struct timing wake_by_queue(uint32_t laps)
{
    return echo_through(false, EMBERQ_BUSY_POLL, laps, IDLE_GAP_NS);
}

struct timing wake_by_default(uint32_t laps)
{
    return echo_through(false, 0, laps, IDLE_GAP_NS);
}

struct timing wake_by_launch(uint32_t laps)
{
    return time_trips(trip_by_launch, laps, IDLE_GAP_NS);
}

struct machine runs_start(struct fifo *fifo)
{
    void *memory = NULL;

    bench_check(emberq_device_describe(&device));
    many_threads = device.resident_threads < MAX_SENDERS ? device.resident_threads : MAX_SENDERS;
    many_threads = (many_threads + BLOCK - 1) / BLOCK * BLOCK;
    quarter_threads = (many_threads / 4 + BLOCK - 1) / BLOCK * BLOCK;
    few_threads = many_threads < FEW_THREADS ? many_threads : FEW_THREADS;
    bench_check(emberq_stream_create(&stream));

    bench_check(emberq_device_allocate(&memory, sizeof *job.device));
    job.device = (struct on_device *)memory;
    copy(job.device->pattern, pattern, PATTERN_SIZE);
    bench_check(emberq_device_allocate(&memory, COPY_BYTES));
    job.batch = (struct label *)memory;

    host_fifo = fifo;
    bench_check(emberq_device_map(&memory, fifo, sizeof *fifo));
    job.fifo = (struct fifo *)memory;
    pinned = (struct label *)aligned_alloc(4096, COPY_BYTES);
    bench_check(pinned ? emberq_device_map(&memory, pinned, COPY_BYTES) : "out of memory");
    mailbox = (struct mailbox *)((char *)pinned + COPY_BYTES - 4096);
    job.mailbox = (struct mailbox *)((char *)memory + COPY_BYTES - 4096);

    struct machine machine = {device.name, device.is_gpu != 0, device.wave_width, many_threads};

    return machine;
}

void runs_stop(void)
{
    emberq_stream_destroy(stream);
    emberq_device_unmap(pinned);
    emberq_device_unmap(host_fifo);
    emberq_device_free(job.batch);
    emberq_device_free(job.device);
    free(pinned);
}
