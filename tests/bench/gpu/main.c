/* gpu-bench: chooses the length of each run, interleaves the contenders, and reports medians. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cjson/cJSON.h>
#include <emberq/emberq.h>

#include "bench/gpu/bench.h"
#include "support/daemon.h"

#define CONTENDERS 5
#define ROUNDS 5
#define RUN_SECONDS 0.2
#define QUICK_LAPS 3

struct row {
    const char *id;
    const char *work;
    const char *unit;
    double (*figure)(struct timing timing);
    bool less_is_better;
    const char *target;
    struct {
        const char *name;
        run_function *run;
    } contenders[CONTENDERS]; /* emberq comes first */
};

static double million_a_second(struct timing timing)
{
    return timing.messages / timing.seconds / 1e6;
}

static double microseconds_each(struct timing timing)
{
    return 1 / million_a_second(timing);
}

static double median_microseconds(struct timing timing)
{
    return timing.p50 * 1e6;
}

static double gigabytes_a_second(struct timing timing)
{
    return million_a_second(timing) * LARGE_SIZE / 1e3;
}

/* clang-format off */
static const struct row rows[] = {
    {"kernel_to_process", "Kernel to another process, 16 B, one port", "M messages/s",
     million_a_second, false, "100, and 5 x the per-thread ring",
     {{"emberq", stream_by_queue}, {"per-thread ring", stream_by_fifo},
      {"launch and copy", stream_by_launch}}},
    {"fewer_threads", "The same, with a quarter of the threads", "M messages/s",
     million_a_second, false, "none",
     {{"emberq", quarter_by_queue}, {"per-thread ring", quarter_by_fifo},
      {"launch and copy", quarter_by_launch}}},
    {"one_thread", "One GPU thread streaming pushes", "us each",
     microseconds_each, true, "under 2",
     {{"emberq", trickle_by_queue}, {"per-thread ring", trickle_by_fifo},
      {"launch and copy", trickle_by_launch}}},
    {"host_to_kernel", "Host to kernel, 16 B", "M messages/s",
     million_a_second, false, "20",
     {{"emberq", feed_by_queue}, {"launch and copy", feed_by_launch}}},
    {"round_trip", "Host to kernel and back", "us at p50",
     median_microseconds, true, "under 5",
     {{"emberq", echo_by_queue}, {"no busy poll", echo_by_default},
      {"acquire and ack", echo_by_holding}, {"bare flags", echo_by_flags},
      {"launch and copy", echo_by_launch}}},
    {"first_after_idle", "The same, after 5 ms with no message", "us at p50",
     median_microseconds, true, "under 10",
     {{"emberq", wake_by_queue}, {"no busy poll", wake_by_default},
      {"launch and copy", wake_by_launch}}},
    {"kernel_to_host_4k", "Kernel to host, 4 KiB", "GB/s",
     gigabytes_a_second, false, "0.7 x the pinned copy",
     {{"emberq", bulk_by_queue}, {"pinned copy", bulk_by_copy}}},
    {"within_device", "Through a FIFO within the device, 16 B", "M items/s",
     million_a_second, false, "1,000, and 10 x the CAS ring",
     {{"emberq", within_by_fifo}, {"CAS ring", within_by_cas},
      {"ticket ring", within_by_tickets}}},
    {"log_lines", "A kernel's lines: logged unformatted, or printed to /dev/null", "M lines/s",
     million_a_second, false, "10 x printf",
     {{"emberq", lines_by_log}, {"printf", lines_by_printf}, {"log and print", lines_by_reader}}},
    {"one_call", "One GPU thread calls another process, 16 B each way", "us at p50",
     median_microseconds, true, "under 6",
     {{"emberq", call_by_port}, {"bare flags", call_by_flags}}},
    {"many_calls", "A full grid calls another process, 16 B each way", "M calls/s",
     million_a_second, false, "5",
     {{"emberq", calls_by_port}, {"default prefetch", calls_by_default},
      {"launch and copy", calls_by_launch}}},
};
/* clang-format on */

unsigned char pattern[PATTERN_SIZE];

static pid_t daemon_owner;
static volatile sig_atomic_t interrupted;
static bool quick;
static const char *only; /* a row's id */

void bench_fail(const char *failure)
{
    fprintf(stderr, "gpu-bench: %s\n", failure);
    fflush(stdout);
    if (getpid() == daemon_owner)
        test_daemon_teardown(NULL);
    _exit(1); /* a GPU runtime's exit handlers would wait for its kernels */
}

void bench_check_queue(int result)
{
    bench_check(result < 0 ? emberq_error() : NULL);
}

void bench_verify(struct receipt receipt, uint32_t senders, uint32_t laps)
{
    uint64_t sum = 0;

    for (uint32_t sender = 0; sender < senders; sender++)
        for (uint32_t lap = 0; lap < laps; lap++)
            sum += label_make(sender, lap).check;
    if (receipt.faults || receipt.count != (uint64_t)senders * laps || receipt.sum != sum)
        bench_fail("messages were lost, repeated, damaged or out of order");
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void bench_rank(struct timing *timing, double *times, uint32_t count)
{
    qsort(times, count, sizeof *times, compare);
    timing->p50 = times[count / 2];
    timing->p99 = times[(uint64_t)count * 99 / 100];
}

static void interrupt(int number)
{
    interrupted = number;
}

static struct timing run_once(run_function *run, uint32_t laps)
{
    bench_check(interrupted ? "interrupted" : NULL);
    return run(laps);
}

/* Finds how many laps fill a run. The first run also loads the kernel, so it does not count. */
static uint32_t calibrate(run_function *run)
{
    if (quick)
        return QUICK_LAPS;
    run_once(run, 1);
    for (uint32_t laps = 1;; laps *= 4) {
        double seconds = run_once(run, laps).seconds;

        if (seconds > RUN_SECONDS / 4)
            return (uint32_t)(laps * RUN_SECONDS / seconds) + 1;
    }
}

/* Sorts `values` on the way. */
static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare);
    return values[count / 2];
}

static cJSON *report_contender(const struct row *row, int which,
                               struct timing timings[CONTENDERS][ROUNDS], int rounds)
{
    double figures[ROUNDS], leads[ROUNDS], tails[ROUNDS];
    cJSON *result = cJSON_CreateObject();

    for (int i = 0; i < rounds; i++) {
        double ratio = row->figure(timings[0][i]) / row->figure(timings[which][i]);

        figures[i] = row->figure(timings[which][i]);
        leads[i] = row->less_is_better ? 1 / ratio : ratio;
        tails[i] = timings[which][i].p99 * 1e6;
    }
    cJSON_AddStringToObject(result, "name", row->contenders[which].name);
    cJSON_AddNumberToObject(result, "messages_per_run", timings[which][0].messages);
    cJSON_AddItemToObject(result, "runs", cJSON_CreateDoubleArray(figures, rounds));
    cJSON_AddNumberToObject(result, "median", median(figures, rounds));
    printf("  %-16s %10.2f %s", row->contenders[which].name, median(figures, rounds), row->unit);
    if (timings[which][0].is_mean) {
        cJSON_AddTrueToObject(result, "is_mean");
        printf(", but a mean: the device has no clock");
    } else if (tails[0] > 0) {
        cJSON_AddNumberToObject(result, "p99_us", median(tails, rounds));
        printf(", %.2f at p99", median(tails, rounds));
    }
    if (which > 0) {
        cJSON_AddNumberToObject(result, "emberq_speed_ratio", median(leads, rounds));
        printf("   (emberq: %.2f x its speed)", median(leads, rounds));
    }
    putchar('\n');
    return result;
}

static cJSON *measure_row(const struct row *row, bool is_gpu)
{
    struct timing timings[CONTENDERS][ROUNDS];
    uint32_t laps[CONTENDERS];
    int rounds = quick ? 1 : ROUNDS;
    int count = 0;
    cJSON *report = cJSON_CreateObject();

    printf("\n%s (%s%s)\n", row->work, is_gpu ? "target: " : "emulated", is_gpu ? row->target : "");
    fflush(stdout);
    for (; count < CONTENDERS && row->contenders[count].run; count++)
        laps[count] = calibrate(row->contenders[count].run);
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < count; i++)
            timings[i][round] = run_once(row->contenders[i].run, laps[i]);

    cJSON_AddStringToObject(report, "id", row->id);
    cJSON_AddStringToObject(report, "work", row->work);
    cJSON_AddStringToObject(report, "unit", row->unit);
    cJSON_AddStringToObject(report, "gpu_target", row->target);

    cJSON *results = cJSON_AddArrayToObject(report, "results");

    for (int i = 0; i < count; i++)
        cJSON_AddItemToArray(results, report_contender(row, i, timings, rounds));
    return report;
}

static cJSON *measure_all(struct machine machine)
{
    cJSON *report = cJSON_CreateObject();

    printf("emberq %s on %s: %u threads in waves of %u\n", emberq_version(), machine.name,
           machine.threads, machine.wave_width);
    if (!machine.is_gpu)
        puts("THESE ARE NOT A GPU'S FIGURES. They time an emulation, to exercise the benchmark.");
    cJSON_AddStringToObject(report, "version", emberq_version());
    cJSON_AddStringToObject(report, "device", machine.name);
    cJSON_AddBoolToObject(report, "gpu", machine.is_gpu);
    cJSON_AddBoolToObject(report, "quick", quick);
    cJSON_AddNumberToObject(report, "wave_width", machine.wave_width);
    cJSON_AddNumberToObject(report, "threads", machine.threads);

    cJSON *measured = cJSON_AddArrayToObject(report, "rows");

    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (!only || strcmp(only, rows[i].id) == 0)
            cJSON_AddItemToArray(measured, measure_row(&rows[i], machine.is_gpu));
    bench_check(measured->child ? NULL : "no row has that id; the JSON lists them");
    return report;
}

static void save(const cJSON *report, const char *path)
{
    char *text = cJSON_Print(report);
    FILE *file = text ? fopen(path, "we") : NULL;

    if (!file || fprintf(file, "%s\n", text) < 0 || fclose(file) != 0) {
        char failure[512];

        snprintf(failure, sizeof failure, "cannot write %s: %s", path, strerror(errno));
        bench_fail(failure);
    }
    free(text);
    printf("\nEvery message was checked. The same as JSON: %s\n", path);
}

int main(int argc, char **argv)
{
    const char *json = NULL;

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--quick") == 0) {
            quick = true;
        } else if (strcmp(argv[i], "--json") == 0 && i + 1 < argc) {
            json = argv[++i];
        } else if (strcmp(argv[i], "--only") == 0 && i + 1 < argc) {
            only = argv[++i];
        } else {
            fputs("usage: gpu-bench [--quick] [--only ROW] [--json FILE]\n", stderr);
            return 2;
        }
    }
    for (uint32_t i = 0; i < PATTERN_SIZE; i++)
        pattern[i] = (unsigned char)(label_make(0, i).check >> 40);

    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);
    daemon_owner = getpid();
    if (test_daemon_setup(NULL) < 0)
        bench_fail("cannot start emberqd; set EMBERQ_BUILD to the build folder");

    cJSON *report = measure_all(runs_start(reader_start()));

    if (json)
        save(report, json);
    cJSON_Delete(report);
    runs_stop();
    reader_stop();
    return test_daemon_teardown(NULL) != 0;
}
