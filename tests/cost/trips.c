/* Counts each device call's trips across the bus, and fails if one is over its budget. */
#include <unistd.h>

#include "cost/meter.h"
#include "support/daemon.h"

#include <emberq/log.h>

#define LANES 32
#define MAX_SIZE 4096
#define PATIENCE 60000000000L

enum call {
    POP,
    POP_VALUE,
    ACQUIRE,
    ECHO,
    PUSH,
    PUSH_LOCAL,
    PUSH_RAGGED,
    PUSH_VALUE,
    LOG,
    CALL,
    CALL_LONG,
    REPLY,
    RELAY
};

struct pair {
    uint64_t first, second;
};

struct job {
    emberq_gpu in, out;
    enum call call;
    uint32_t size;
};

static _Alignas(16) unsigned char buffers[LANES][MAX_SIZE];
static bool failed;

static void check(bool condition, const char *failure)
{
    if (condition)
        return;
    fprintf(stderr, "trips: %s\n", failure);
    test_daemon_teardown(NULL);
    _exit(1);
}

/* On the host the macros call libemberq, whose copy of the writer has no meter. */
static int write_line(const emberq_gpu *log, uint32_t lane)
{
    static const char text[] = __FILE__ "\0%u %s\0";
    const struct emberq_log_site site = EMBERQ_LOG_SITE(2, text);
    const struct emberq_log_argument arguments[] = {
        emberq_log_integer(lane), emberq_log_text(&"a lane's own text"[lane % 9])};
    int lengths[2];

    emberq_log_write(log, &site, arguments, lengths, 2, lane);
    return 0;
}

static int make_call(const struct job *job, unsigned char *buffer, uint32_t lane)
{
    emberq_gpu_message message;
    struct pair pair = {0, 0};
    char local[64] = "";
    int result;

    switch (job->call) {
    case POP:
        return emberq_gpu_pop(job->in, buffer, MAX_SIZE, NULL, 0);
    case POP_VALUE:
        return emberq_gpu_pop_value(job->in, &pair, 0);
    case ACQUIRE:
        result = emberq_gpu_acquire(job->in, &message, 0);
        return result ? result : (int)emberq_raw_read(message.data, 8);
    case ECHO:
        result = emberq_gpu_pop_value(job->in, &pair, 0);
        return result ? result : emberq_gpu_push_value(job->out, &pair, 0);
    case PUSH:
        return emberq_gpu_push(job->out, buffer, job->size, 0);
    case PUSH_LOCAL:
        return emberq_gpu_push(job->out, local, job->size, 0);
    case PUSH_RAGGED:
        return emberq_gpu_push(job->out, lane % 2 ? buffer : (void *)local, lane * 7 % job->size,
                               0);
    case PUSH_VALUE:
        return emberq_gpu_push_value(job->out, &pair, 0);
    case LOG:
        return write_line(&job->out, lane);
    case CALL:
        return emberq_gpu_call(job->out, &pair, sizeof pair, &pair, sizeof pair, NULL, 0);
    case CALL_LONG:
        return emberq_gpu_call(job->out, buffer, job->size, buffer, job->size, NULL, 0);
    case REPLY:
        result = emberq_gpu_acquire(job->in, &message, PATIENCE);
        meter_lane()->waits = 0;
        return result ? result : emberq_gpu_reply(job->in, &message, &pair, sizeof pair, 0);
    default:
        result = emberq_gpu_acquire(job->in, &message, 0);
        return result ? result
                      : emberq_gpu_push_gather(job->out, local, 9, message.data, message.size, 0);
    }
}

EMBERQ_KERNEL(metered, struct job, job)
{
    uint32_t lane = emberq_wave_lane();

    check(make_call(&job, buffers[lane], lane) == 0, "a device call failed");
}

static void launch(struct job job, uint32_t lanes)
{
    emberq_stream stream;

    memset(&meter, 0, sizeof meter);
    check(!emberq_stream_create(&stream) && !EMBERQ_LAUNCH(stream, metered, 1, lanes, &job) &&
              !emberq_stream_wait(stream),
          "a kernel failed");
    emberq_stream_destroy(stream);
}

/*
 * Leaves one call of `lanes` in the meter. The push port has been used, so it has credit. The pop
 * port has none, like that of an idle kernel whose next poll will find the messages.
 */
static void measure(enum call call, uint32_t size, uint32_t lanes, bool has_cells)
{
    emberq_options fresh = EMBERQ_OPTIONS_INIT;
    emberq_port *in = NULL, *out = NULL;
    emberq *queue = NULL;

    fresh.flags = EMBERQ_FRESH;
    fresh.ring_size = 1 << 20;
    check(!emberq_create("in", &fresh) && !emberq_create("out", &fresh) &&
              !emberq_open(&queue, "in", NULL) &&
              emberq_push_records(queue, buffers, size, lanes, 0) == (int)lanes &&
              !emberq_port_open(&in, "in", EMBERQ_POP, NULL) &&
              !emberq_port_open(&out, "out", EMBERQ_PUSH, NULL),
          "cannot open the queues");

    struct job job = {emberq_port_gpu(in), emberq_port_gpu(out), PUSH, 0};
    emberq_u64 since = emberq_host_clock();

    while (__atomic_load_n((uint64_t *)job.in.level, __ATOMIC_ACQUIRE) != job.in.base + lanes) {
        check(emberq_host_clock() - since < PATIENCE, "the feeder offers nothing");
        emberq_host_sleep(100000);
    }
    launch(job, 1);
    job.call = call;
    job.size = size;
    job.in.salt = has_cells ? job.in.salt : 0;
    launch(job, lanes);
    emberq_port_close(in);
    emberq_port_close(out);
    emberq_close(queue);
}

static void report(const char *what, double figure, double least, double budget)
{
    bool is_wrong = figure < least || figure > budget;

    printf("  %-66s %5g %7g%s\n", what, figure, budget, is_wrong ? "  WRONG" : "");
    failed |= is_wrong;
}

static void report_waits(const char *what, enum call call, uint32_t size, uint32_t lanes,
                         double budget)
{
    measure(call, size, lanes, true);
    report(what, meter_waits(~0UL), 1, budget);
}

static void report_gaps(const char *what, enum call call, uint32_t size)
{
    unsigned gaps = 0;

    measure(call, size, LANES, true);
    check(meter.turns[0].chunks == LANES, "the meter saw no stores");
    for (const struct meter_turn *turn = meter.turns; turn < meter.turns + METER_TURNS; turn++)
        gaps += turn->chunks && turn->highest - turn->lowest != (turn->chunks - 1) * 16UL;
    report(what, gaps, 0, 0);
}

static void report_log(void)
{
    emberq_port *port = NULL;

    check(!emberq_log_open(&port, "log", NULL), "cannot open the log");

    struct job job = {.out = emberq_port_gpu(port), .call = LOG};

    launch(job, LANES);
    report("a wave's line in a log, at a site's first use", meter_waits(~0UL), 1, 1);
    report("loads from the host in it", meter.loads, 0, 0);
    launch(job, LANES);
    report("each later line from that site", meter_waits(~0UL), 0, 0);
    emberq_port_close(port);
}

static emberq *server;

static void echo_requests(void)
{
    emberq_message request;

    while (emberq_acquire(server, &request, 0) == 0)
        check(!emberq_reply(server, &request, request.data, request.size), "cannot reply");
}

/* The server is so quick that a call's first poll finds the reply. The port has been used. */
static void report_calls(void)
{
    emberq_port *port = NULL;

    check(!emberq_port_open(&port, "calls", EMBERQ_CALL, NULL) &&
              !emberq_open(&server, "calls", NULL),
          "cannot open the call queue");

    struct job job = {.out = emberq_port_gpu(port), .call = CALL, .size = 64};

    meter_meanwhile = echo_requests;
    launch(job, 1);
    launch(job, 1);
    report("a kernel's call of 16 B each way", meter_waits(1) + 0.5, 2, 2.5);
    launch(job, LANES);
    report("a wave's", meter_waits(~0UL) + 0.5, 2, 2.5);
    job.call = CALL_LONG;
    launch(job, LANES);
    report("a wave's, of 64 B each way", meter_waits(~0UL) + 0.5, 2, 3.5);
    meter_meanwhile = NULL;
    emberq_port_close(port);

    check(emberq_call(server, NULL, 0, NULL, 0, NULL, 0) == -EAGAIN &&
              !emberq_port_open(&port, "calls", EMBERQ_POP, NULL),
          "cannot call a kernel");
    launch((struct job){.in = emberq_port_gpu(port), .call = REPLY}, 1);
    report("a kernel's reply", meter_waits(1), 1, 1);
    emberq_port_close(port);
    emberq_close(server);
}

int main(void)
{
    setenv("EMBERQ_WAVE_WIDTH", "32", 1);
    check(test_daemon_setup(NULL) == 0, "cannot start emberqd; set EMBERQ_BUILD");
    printf("%-68s %5s %7s\n", "Serial waits for the bus, counted on the host back end", "",
           "budget");
    report_waits("an idle kernel's pop of a 16-byte value", POP_VALUE, 16, 1, 1);
    report_waits("an idle kernel's pop of 48 B", POP, 48, 1, 1);
    report_waits("an idle wave's pop of 48 B", POP, 48, LANES, 1);
    report_waits("an idle kernel's acquire, and its first load of the data", ACQUIRE, 48, 1, 2);
    report_waits("a wave's pop of 240 B", POP, 240, LANES, 6);
    report_waits("a wave's pop of 256 B", POP, 256, LANES, 12);
    report_waits("a wave's push", PUSH, 64, LANES, 1);
    report("releases in it", meter.releases, 1, 1);

    /* The answer's last store is posted, so it only has to go one way. */
    measure(ECHO, 16, 1, true);
    report("host to kernel and back, by pop and push", meter_waits(1) + 0.5, 2, 2.5);
    measure(POP, 48, 1, false);
    report("a pop of 48 B from a port without cells", meter_waits(1), 4, 6);
    report_calls();
    report_log();

    puts("Store instructions of a wave's push that are not contiguous");
    report_gaps("16-byte values", PUSH_VALUE, 16);
    report_gaps("64 B from each lane's stack", PUSH_LOCAL, 64);
    report_gaps("up to 64 B, from stacks and from device memory", PUSH_RAGGED, 65);
    report_gaps("200 B from device memory", PUSH, 200);

    puts("Loads from the host that are single bytes");
    measure(RELAY, 64, LANES, true);
    report("a wave pushes 64 B that it has acquired, behind a prefix of 9", meter.byte_loads, 0, 0);
    check(meter.loads > 8 * LANES, "the meter saw no loads");
    return test_daemon_teardown(NULL) != 0 || failed;
}
