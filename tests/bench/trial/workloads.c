/*
 * The parent's side of the stream and the round trip: it lets the workers warm up, counts what they
 * move in a window of time, and cuts off a run that does not end.
 */
#include "bench/trial/crew.h"

#define WARM_LEAST (5 * MILLISECOND)
#define WARM_MOST (20 * MILLISECOND) /* and as much again for each 8 MiB of ring */
#define PROBE_PATIENCE (30 * SECOND)

/* Enough for a whole round trip to lie inside the window. */
#define WINDOW_LEAST 6

static double probe_alone(void)
{
    struct worker pair[] = {{.cpu = 0}, {.cpu = 1}};

    crew_start(pair, 2, NULL);
    if (!crew_join(now_ns() + PROBE_PATIENCE))
        fail("the probe did not end");
    return board->probe_ns[1];
}

const char *probe_run(void)
{
    report_figure("probe_ns", probe_alone());
    return "ok";
}

double cost_of(void (*step)(void))
{
    int64_t start = now_ns();
    uint64_t done = 0;

    do {
        for (uint64_t goal = done + 1 + done / 8; done < goal; done++)
            step();
    } while (now_ns() - start < settings.time_ns);
    return (double)(now_ns() - start) / (double)done;
}

static void window_measure(void)
{
    /* The first lap of the ring pays for its page faults. */
    crew_nap(WARM_LEAST);
    crew_await(settings.ring / settings.size, WARM_MOST * (int64_t)(1 + (settings.ring >> 23)));
    atomic_store(&board->phase, PHASE_MEASURE);

    int64_t start = now_ns();
    uint64_t first = tally_total(board->received);

    crew_nap(settings.time_ns);
    crew_await(first + WINDOW_LEAST, settings.deadline_ns);

    uint64_t count = tally_total(board->received) - first;
    int64_t elapsed = now_ns() - start;

    atomic_store(&board->phase, PHASE_STOP);
    report_figure("rate", (double)count * SECOND / (double)elapsed);
    if (count)
        report_figure("cost_ns", (double)elapsed / (double)count);
}

static const char *measure(struct worker *workers, unsigned count)
{
    crew_start(workers, count, settings.contender->work);
    report_figure("probe_before_ns", board->probe_ns[0]);
    window_measure();

    bool finished = crew_join(now_ns() + settings.deadline_ns);

    report_figure("probe_after_ns", finished ? board->probe_ns[1] : probe_alone());
    report_percentiles(board->samples, board->sample_count);
    if (!finished)
        return "collapsed";
    crew_audit();
    return "ok";
}

/* On two CPUs. One to one, each side has its own; in a crowd, each CPU has some of both sides. */
const char *stream_run(void)
{
    struct worker workers[CREW_MAX];
    void *queue = settings.contender->create(0);
    unsigned count = 0;

    for (unsigned i = 0; i < settings.producers || i < settings.consumers; i++) {
        if (i < settings.producers)
            workers[count++] = (struct worker){ROLE_PRODUCE, i, i % 2, NULL, queue};
        if (i < settings.consumers)
            workers[count++] = (struct worker){ROLE_CONSUME, i, (i + 1) % 2, queue, NULL};
    }
    return measure(workers, count);
}

const char *roundtrip_run(void)
{
    void *there = settings.contender->create(0);
    void *back = settings.contender->create(1);
    struct worker pair[] = {{ROLE_PING, 0, 0, back, there}, {ROLE_ECHO, 1, 1, there, back}};
    const char *status = measure(pair, 2);

    /* Near 1 if the far side really was asleep at each trip, and near 0 if it spun. */
    if (board->received[1].count)
        report_figure("sleeps_per_trip",
                      (double)board->echo_sleeps / (double)board->received[1].count);
    return status;
}
