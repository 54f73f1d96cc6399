/* The process at the far end of a kernel's pushes and calls. It checks every byte that it gets. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <emberq/emberq.h>

#include "bench/gpu/bench.h"

#define BATCH 1024
#define LARGE_BATCH 32
#define CALL_BATCH 256
#define MAX_THREADS 8 /* one core cannot read as fast as PCIe writes */
#define TURN_NS 100000

struct order {
    enum source source;
    uint64_t count;
};

struct reader {
    pthread_t thread;
    emberq *queue;
    struct checker checker;
};

static struct reader readers[MAX_THREADS];
static struct fifo *fifo;
static emberq_counter large_received;
static struct order order;
static int channel;
static pid_t child;

void checker_take(struct checker *checker, const struct label *labels, size_t count)
{
    struct receipt receipt = checker->receipt;

    for (size_t i = 0; i < count; i++) {
        uint32_t *next = &checker->next[labels[i].sender % MAX_SENDERS];

        receipt.faults += !label_is_whole(labels[i]) || labels[i].sequence < *next;
        receipt.sum += labels[i].check;
        *next = labels[i].sequence + 1;
    }
    receipt.count += count;
    checker->receipt = receipt;
}

static void read_small(struct reader *reader)
{
    struct label labels[BATCH];

    while (reader->checker.receipt.count < order.count) {
        int count = emberq_pop_records(reader->queue, labels, sizeof *labels, BATCH, PATIENCE);

        bench_check_queue(count);
        checker_take(&reader->checker, labels, (size_t)count);
    }
}

static void *read_large(void *argument)
{
    struct reader *reader = argument;
    emberq_message messages[LARGE_BATCH];
    uint64_t heard = emberq_host_clock();

    while (emberq_counter_read(&large_received, EMBERQ_SCOPE_SYSTEM) < order.count) {
        int count = emberq_acquire_batch(reader->queue, messages, LARGE_BATCH, TURN_NS);

        if (count == -ETIMEDOUT && emberq_host_clock() - heard < PATIENCE)
            continue;
        bench_check_queue(count);
        for (int i = 0; i < count; i++) {
            const struct label *label = messages[i].data;

            checker_take(&reader->checker, label, 1);
            reader->checker.receipt.faults +=
                messages[i].size != LARGE_SIZE ||
                memcmp(label + 1, pattern + label_body(*label), BODY_SIZE) != 0;
        }
        bench_check_queue(emberq_settle(reader->queue, messages, (size_t)count, EMBERQ_ACK));
        emberq_counter_increment(&large_received, (uint64_t)count, EMBERQ_SCOPE_SYSTEM);
        heard = emberq_host_clock();
    }
    return NULL;
}

static void answer_calls(struct reader *reader)
{
    emberq_message requests[CALL_BATCH];
    struct label labels[CALL_BATCH];

    while (reader->checker.receipt.count < order.count) {
        int count = 1;

        if (order.source == FROM_CALLER)
            bench_check_queue(emberq_acquire(reader->queue, requests, PATIENCE));
        else
            count = emberq_acquire_batch(reader->queue, requests, CALL_BATCH, PATIENCE);
        bench_check_queue(count);
        for (int i = 0; i < count; i++) {
            bench_check(requests[i].size == sizeof *labels ? NULL : "a request has the wrong size");
            labels[i] = *(const struct label *)requests[i].data;

            struct label reply = label_answer(labels[i]);

            bench_check_queue(emberq_reply(reader->queue, &requests[i], &reply, sizeof reply));
        }
        checker_take(&reader->checker, labels, (size_t)count);
    }
}

static bool fifo_is_filled(uint64_t ticket)
{
    return emberq_atomic_load(&fifo->slots[ticket % FIFO_SLOTS].filled, EMBERQ_ACQUIRE,
                              EMBERQ_SCOPE_SYSTEM) == ticket + 1;
}

/* It takes and frees in batches, as the queue's reader does. */
static void read_fifo(struct reader *reader)
{
    uint64_t ticket = emberq_counter_read(&fifo->read, EMBERQ_SCOPE_SYSTEM);
    struct label labels[BATCH];

    while (reader->checker.receipt.count < order.count) {
        size_t count = 0;

        for (uint64_t since = emberq_host_clock(); !fifo_is_filled(ticket); sched_yield())
            bench_check(emberq_host_clock() - since > PATIENCE ? "the ring stayed empty" : NULL);
        while (count < BATCH && fifo_is_filled(ticket))
            labels[count++] = fifo->slots[ticket++ % FIFO_SLOTS].label;
        emberq_counter_set(&fifo->read, ticket, EMBERQ_SCOPE_SYSTEM);
        checker_take(&reader->checker, labels, count);
    }
}

static size_t threads_for(enum source source)
{
    cpu_set_t cpus;

    if (source != FROM_QUEUE_LARGE || sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        return 1;

    size_t half = ((size_t)CPU_COUNT(&cpus) + 1) / 2;

    return half < MAX_THREADS ? half : MAX_THREADS;
}

static void channel_send(const void *data, size_t size)
{
    if (send(channel, data, size, MSG_NOSIGNAL) != (ssize_t)size)
        bench_fail("the benchmark's other process has ended");
}

/* It sends an empty receipt once it is ready, and the real one once it has read everything. */
static void serve_order(void)
{
    struct receipt total = {0};
    size_t threads = threads_for(order.source);
    bool answers = order.source == FROM_CALLER || order.source == FROM_CALLERS;
    emberq_options options = EMBERQ_OPTIONS_INIT;

    options.flags = answers ? EMBERQ_BUSY_POLL : 0;
    emberq_counter_reset(&large_received, EMBERQ_SCOPE_SYSTEM);
    for (size_t i = 0; i < threads; i++) {
        memset(&readers[i], 0, sizeof readers[i]);
        bench_check_queue(emberq_open(&readers[i].queue, "out", &options));
        if (i > 0 && pthread_create(&readers[i].thread, NULL, read_large, &readers[i]) != 0)
            bench_fail("cannot start a reader thread");
    }
    channel_send(&total, sizeof total);

    if (order.source == FROM_QUEUE_LARGE)
        read_large(&readers[0]);
    else if (answers)
        answer_calls(&readers[0]);
    else
        (order.source == FROM_FIFO ? read_fifo : read_small)(&readers[0]);

    for (size_t i = 0; i < threads; i++) {
        if (i > 0)
            pthread_join(readers[i].thread, NULL);
        total.count += readers[i].checker.receipt.count;
        total.sum += readers[i].checker.receipt.sum;
        total.faults += readers[i].checker.receipt.faults;
    }
    channel_send(&total, sizeof total);
    for (size_t i = 0; i < threads; i++)
        emberq_close(readers[i].queue);
}

struct fifo *reader_start(void)
{
    int ends[2];

    fifo = mmap(NULL, sizeof *fifo, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (fifo == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        (child = fork()) < 0)
        bench_fail(strerror(errno));
    channel = ends[child == 0];
    close(ends[child != 0]);
    if (child)
        return fifo;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (recv(channel, &order, sizeof order, 0) == sizeof order)
        serve_order();
    _exit(0);
}

void reader_expect(enum source source, uint64_t count)
{
    order = (struct order){source, count};
    channel_send(&order, sizeof order);
    reader_await();
}

struct receipt reader_await(void)
{
    struct receipt receipt;

    if (recv(channel, &receipt, sizeof receipt, 0) != sizeof receipt)
        bench_fail("the reader has ended");
    return receipt;
}

void reader_stop(void)
{
    close(channel);
    waitpid(child, NULL, 0);
}
