/*
 * The CPU time of a pop port's feeder for one message of 16 bytes, with this program's main thread
 * in the device's place. The messages are queued first, so no producer runs. Time that the feeder
 * spends spinning counts, so a busy machine makes the figures worse.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "library/stand_in.h"
#include "support/daemon.h"

#define NAME "cost"
#define RING_SIZE (64 << 20)
#define MESSAGE_SIZE 16
#define STREAM (RING_SIZE / EMBERQ_SPAN(MESSAGE_SIZE))
#define ROUNDS 7

struct trial {
    const char *name;
    bool drains; /* the device acknowledges a stream; else it waits for the tray to be full */
    bool is_sealed;
};

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "feeder: %s\n", emberq_error());
        test_daemon_teardown(NULL);
        exit(1);
    }
}

static double clock_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* There are only these two threads. */
static double feeder_ns(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* A GPU's runtime pins what it registers, which brings every page in. */
static const char *map_and_touch(void *context, int device, void *memory, size_t size,
                                 uint64_t *address)
{
    for (size_t at = 0; at < size; at += 4096)
        __atomic_fetch_or((char *)memory + at, 0, __ATOMIC_RELAXED);
    return bare_map(context, device, memory, size, address);
}

static emberq *queue_messages(uint64_t count)
{
    static const char records[4096][MESSAGE_SIZE];
    emberq_options options = {sizeof options, .flags = EMBERQ_FRESH, .ring_size = RING_SIZE};
    emberq *queue;

    check(emberq_create(NAME, &options));
    check(emberq_open(&queue, NAME, NULL));
    for (uint64_t pushed = 0; pushed < count; pushed += 4096)
        check(emberq_push_records(queue, records, MESSAGE_SIZE, 4096, 0));
    return queue;
}

static double measure(struct trial trial, uint32_t prefetch)
{
    uint64_t count = trial.drains ? STREAM : prefetch;
    emberq *queue = queue_messages(count);
    emberq_port_options options = {sizeof options, .ring_size = 8 << 20, .prefetch = prefetch};
    emberq_runtime runtime = bare_runtime;
    struct stand_in device;

    if (trial.is_sealed)
        check(emberq_seal(queue));
    runtime.map = map_and_touch;

    double start = feeder_ns();

    check(stand_in_open(&device, NAME, &options, &runtime));
    for (uint64_t done = 0; trial.drains && done < count;)
        done += stand_in_run_waves(&device);
    while (!trial.drains && stand_in_waiting(&device) < count)
        usleep(100);

    /* The thread's time is up to date only once it has ended. */
    emberq_port_finish(device.port);

    double spent = feeder_ns() - start;

    emberq_port_close(device.port);
    emberq_close(queue);
    return spent / (double)count;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    static const struct trial trials[] = {
        {"filling the tray", false, false},
        {"a stream, marked out of order", true, false},
        {"the same, sealed", true, true},
    };
    static const uint32_t prefetches[] = {16384, 262144};

    if (test_daemon_setup(NULL))
        return 1;
    printf("The feeder's CPU time for a message of %d bytes, with a thread for a device.\n"
           "The median of %d runs, and their range, in ns; the budget is 50.\n\n"
           "| Work | Prefetch of %u | Prefetch of %u |\n| --- | --- | --- |\n",
           MESSAGE_SIZE, ROUNDS, prefetches[0], prefetches[1]);
    for (size_t row = 0; row < sizeof trials / sizeof *trials; row++) {
        printf("| %s |", trials[row].name);
        for (size_t column = 0; column < sizeof prefetches / sizeof *prefetches; column++) {
            double times[ROUNDS];

            for (int round = 0; round < ROUNDS; round++)
                times[round] = measure(trials[row], prefetches[column]);
            qsort(times, ROUNDS, sizeof *times, compare);
            printf(" %.0f (%.0f to %.0f) |", times[ROUNDS / 2], times[0], times[ROUNDS - 1]);
        }
        printf("\n");
    }
    return test_daemon_teardown(NULL) != 0;
}
