/*
 * A kernel's lines, by EMBERQ_LOG and by printf. In each lap every thread has one.
 *
 * The log alone is timed until its kernel has ended, which is what the lines cost a program. By
 * then none is formatted, and only the newest are kept. The other two launch a kernel for each lap,
 * so that no line is lost, and are timed until all the text has gone to /dev/null.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <emberq/log.h>

#include "bench/gpu/bench.h"

#define LINE "step %d residual %g"
#define PRINTF_FIFO_BYTES (512UL * MAX_SENDERS)

struct steps {
    emberq_gpu log;
    int first, end;
};

EMBERQ_DEVICE_FN double residual(uint64_t thread, int step)
{
    return (double)(thread + 1) * 1.25e-7 + step;
}

EMBERQ_KERNEL(log_steps, struct steps, steps)
{
    emberq_u64 deadline = emberq_raw_clock() + PATIENCE;

    for (int step = steps.first; step < steps.end && emberq_raw_clock() < deadline; step++)
        EMBERQ_LOG(steps.log, LINE, step, residual(emberq_grid_thread(), step));
}

EMBERQ_KERNEL(print_step, int, step)
{
    printf(LINE "\n", step, residual(emberq_grid_thread(), step));
}

/* The log */

static void log_and_wait(emberq_stream stream, emberq_port *port, uint32_t threads, uint32_t first,
                         uint32_t end)
{
    struct steps steps = {emberq_port_gpu(port), (int)first, (int)end};

    bench_check(EMBERQ_LAUNCH(stream, log_steps, (threads + BLOCK - 1) / BLOCK,
                              threads < BLOCK ? threads : BLOCK, &steps));
    bench_check(emberq_stream_wait(stream));
}

static void check_line(const emberq_log_record *record, int *next_steps)
{
    uint64_t thread = (uint64_t)record->block * BLOCK + record->thread;
    int step = (int)strtol(record->text + strcspn(record->text, " "), NULL, 10);
    char text[64];

    snprintf(text, sizeof text, LINE, step, residual(thread, step));
    if (thread >= many_threads || step < next_steps[thread] || strcmp(text, record->text) != 0)
        bench_fail("a log's line was damaged, repeated or out of order");
    next_steps[thread] = step + 1;
}

static void check_log(uint64_t written)
{
    static int next_steps[MAX_SENDERS];
    const emberq_log_record *record;
    emberq_log_reader *reader;
    uint64_t shown = 0, missed = 0;

    memset(next_steps, 0, sizeof next_steps);
    bench_check_queue(emberq_log_reader_open(&reader, "lines", 0, NULL));
    while (emberq_log_read(reader, &record, 0) == 0) {
        if (record->event == EMBERQ_LOG_LINE)
            check_line(record, next_steps);
        shown += record->event == EMBERQ_LOG_LINE;
        missed += record->missed;
    }
    emberq_log_reader_close(reader);
    if (shown + missed != written || shown < many_threads / 2)
        bench_fail("a log's lines do not add up, or it has kept too few");
}

static void print_news(emberq_log_reader *reader, FILE *sink)
{
    const emberq_log_record *record;
    uint32_t shown = 0;

    for (; emberq_log_read(reader, &record, 0) == 0; shown += record->event == EMBERQ_LOG_LINE) {
        fwrite(record->text, 1, record->text_size, sink);
        putc('\n', sink);
    }
    bench_check(fflush(sink) == 0 && shown == many_threads ? NULL : "a log's reader lost lines");
}

/* With a NULL `sink`, nobody reads. */
static struct timing through_log(uint32_t laps, FILE *sink)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_log_reader *reader;
    emberq_stream stream;
    emberq_port *port;

    options.ring_size = QUEUE_BYTES; /* two laps of the most threads */
    bench_check(emberq_stream_create(&stream));
    bench_check_queue(emberq_log_open(&port, "lines", &options));
    bench_check_queue(emberq_log_reader_open(&reader, "lines", 1, NULL));

    double started = bench_now();

    if (!sink)
        log_and_wait(stream, port, many_threads, 0, laps);
    for (uint32_t lap = 0; sink && lap < laps; lap++) {
        log_and_wait(stream, port, many_threads, lap, lap + 1);
        print_news(reader, sink);
    }

    struct timing timing = bench_timed(started, (uint64_t)many_threads * laps);

    /* Lines are counted up to the newest, and no wave that was a lap late can spoil this one. */
    log_and_wait(stream, port, 1, laps, laps + 1);
    emberq_stream_destroy(stream);
    emberq_log_reader_close(reader);
    emberq_port_close(port);
    check_log((uint64_t)many_threads * laps + 1);
    bench_check_queue(emberq_delete("lines", NULL));
    return timing;
}

static FILE *opened(FILE *file)
{
    bench_check(file ? NULL : "cannot open a file for the lines");
    return file;
}

struct timing lines_by_log(uint32_t laps)
{
    return through_log(laps, NULL);
}

struct timing lines_by_reader(uint32_t laps)
{
    FILE *sink = opened(fopen("/dev/null", "we"));
    struct timing timing = through_log(laps, sink);

    fclose(sink);
    return timing;
}

/* printf */

static struct timing through_printf(uint32_t laps, FILE *sink)
{
    int output = dup(STDOUT_FILENO);
    emberq_stream stream;

    bench_check(emberq_stream_create(&stream));
    fflush(stdout);
    bench_check(dup2(fileno(sink), STDOUT_FILENO) < 0 ? "cannot redirect the output" : NULL);

    double started = bench_now();

    for (int step = 0; step < (int)laps; step++) {
        bench_check(EMBERQ_LAUNCH(stream, print_step, many_threads / BLOCK, BLOCK, &step));
        bench_check(emberq_stream_wait(stream));
        fflush(stdout);
    }

    struct timing timing = bench_timed(started, (uint64_t)many_threads * laps);

    dup2(output, STDOUT_FILENO);
    close(output);
    emberq_stream_destroy(stream);
    return timing;
}

/* CUDA's FIFO silently drops what does not fit, and can be sized only before its first use. */
static void prepare_printf(void)
{
    FILE *file = opened(tmpfile());
    uint32_t lines = 0;

#ifdef __CUDACC__
    bench_check(EMBERQ_VENDOR_CALL(DeviceSetLimit, cudaLimitPrintfFifoSize, PRINTF_FIFO_BYTES));
#endif
    through_printf(1, file);
    rewind(file);
    for (int letter; (letter = getc(file)) != EOF;)
        lines += letter == '\n';
    fclose(file);
    bench_check(lines == many_threads ? NULL : "the device's printf lost lines");
}

struct timing lines_by_printf(uint32_t laps)
{
    static bool is_prepared;

    if (!is_prepared)
        prepare_printf();
    is_prepared = true;

    FILE *sink = opened(fopen("/dev/null", "we"));
    struct timing timing = through_printf(laps, sink);

    fclose(sink);
    return timing;
}
