/* What the parts of the GPU benchmark share: its messages, its reader and its kinds of run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <emberq/counter.h>
#include <emberq/wave.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PATIENCE 30000000000L
#define BLOCK 128U
#define MAX_SENDERS 65536U
#define LARGE_SIZE 4096U
#define BODY_SIZE (LARGE_SIZE - sizeof(struct label))
#define PATTERN_SIZE (2 * LARGE_SIZE)
#define QUEUE_BYTES (8UL << 20)

/* A small message, and the start of a large one. */
struct __attribute__((aligned(16))) label {
    uint32_t sender;
    uint32_t sequence;
    uint64_t check;
};

EMBERQ_DEVICE_FN struct label label_make(uint32_t sender, uint32_t sequence)
{
    uint64_t mixed = (((uint64_t)sender << 32 | sequence) + 1) * 0x9e3779b97f4a7c15UL;
    struct label label = {sender, sequence, mixed ^ mixed >> 31};

    return label;
}

EMBERQ_DEVICE_FN bool label_is_whole(struct label label)
{
    return label.check == label_make(label.sender, label.sequence).check;
}

/* The reply to a call. Each bit of the request has a say in it. */
EMBERQ_DEVICE_FN struct label label_answer(struct label request)
{
    struct label reply = {~request.sender, ~request.sequence, ~request.check};

    return reply;
}

/* Where in the pattern a large message's body starts. */
EMBERQ_DEVICE_FN size_t label_body(struct label label)
{
    return label.check % (LARGE_SIZE / 16) * 16;
}

extern unsigned char pattern[PATTERN_SIZE];

/* A receiver's account. With the count and the sum right, nothing was lost or repeated. */
struct receipt {
    uint64_t count;
    uint64_t sum; /* of the check words */
    uint64_t faults;
};

EMBERQ_DEVICE_FN void receipt_add(struct receipt *receipt, struct label label)
{
    receipt->count++;
    receipt->sum += label.check;
    receipt->faults += !label_is_whole(label);
}

EMBERQ_DEVICE_FN void receipt_report(struct receipt *total, struct receipt mine)
{
    emberq_wave_add_void(&total->count, mine.count, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    emberq_wave_add_void(&total->sum, mine.sum, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    emberq_wave_add_void(&total->faults, mine.faults, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

struct checker {
    struct receipt receipt;
    uint32_t next[MAX_SENDERS];
};

void checker_take(struct checker *checker, const struct label *labels, size_t count);

/* The first baseline: each thread takes its own ticket, and releases its own slot. */
#define FIFO_SLOTS (QUEUE_BYTES / 32)

struct fifo {
    struct {
        struct label label;
        uint64_t filled; /* its ticket plus 1 */
    } slots[FIFO_SLOTS];
    emberq_counter read;
    char rest_of_page[4096 - sizeof(emberq_counter)];
};

/* The reader is another process. It must be started before the GPU runtime is. */
enum source {
    FROM_QUEUE,
    FROM_QUEUE_LARGE,
    FROM_FIFO,
    FROM_CALLER, /* it replies to these two */
    FROM_CALLERS
};

struct fifo *reader_start(void);
void reader_expect(enum source source, uint64_t count);
struct receipt reader_await(void);
void reader_stop(void);

__attribute__((noreturn)) void bench_fail(const char *failure);

static inline void bench_check(const char *failure)
{
    if (failure)
        bench_fail(failure);
}

void bench_check_queue(int result);

/* A run moves `laps` messages for each of its threads, or `laps` batches, and checks them all. */
struct timing {
    double seconds;
    double messages;
    double p50, p99; /* of one round trip, in seconds */
    bool is_mean;    /* both are, since the device has no clock */
};

static inline double bench_now(void)
{
    return (double)emberq_host_clock() / 1e9;
}

static inline struct timing bench_timed(double started, uint64_t messages)
{
    struct timing timing = {bench_now() - started, (double)messages, 0, 0, false};

    return timing;
}

/* Sets the two percentiles, and sorts `times` on the way. */
void bench_rank(struct timing *timing, double *times, uint32_t count);

void bench_verify(struct receipt receipt, uint32_t senders, uint32_t laps);

extern uint32_t many_threads; /* as many as are resident at once, in whole blocks */

typedef struct timing run_function(uint32_t laps);

run_function stream_by_queue, stream_by_fifo, stream_by_launch;
run_function quarter_by_queue, quarter_by_fifo, quarter_by_launch;
run_function trickle_by_queue, trickle_by_fifo, trickle_by_launch;
run_function feed_by_queue, feed_by_launch;
run_function echo_by_queue, echo_by_default, echo_by_holding, echo_by_flags, echo_by_launch;
run_function wake_by_queue, wake_by_default, wake_by_launch;
run_function call_by_port, call_by_flags;
run_function calls_by_port, calls_by_default, calls_by_launch;
run_function bulk_by_queue, bulk_by_copy;
run_function within_by_fifo, within_by_cas, within_by_tickets;
run_function lines_by_log, lines_by_printf, lines_by_reader;

struct machine {
    const char *name;
    bool is_gpu;
    uint32_t wave_width;
    uint32_t threads;
};

struct machine runs_start(struct fifo *fifo);
void runs_stop(void);

#ifdef __cplusplus
}
#endif
