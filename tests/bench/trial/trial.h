/*
 * A trial is one short run of one contender on one workload. This is what its parts share: the
 * settings, what a contender provides, and the report that ends it.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define MICROSECOND 1000L
#define MILLISECOND 1000000L
#define SECOND 1000000000L

/* What a side does about a full or an empty queue. */
enum wait {
    WAIT_BLOCK,   /* whatever the contender's own waiting call does */
    WAIT_SPIN,    /* try again at once */
    WAIT_BACKOFF, /* leave the other side's cache lines alone for a moment, then try again */
    WAIT_YIELD,   /* sched_yield(), then try again */
};

struct settings {
    const struct contender *contender;
    enum wait wait;
    uint64_t size; /* of a message */
    uint64_t ring; /* bytes of queue memory */
    uint64_t batch;
    uint64_t producers;
    uint64_t consumers;
    uint64_t backlog; /* fill the queue with this many, drain it, and repeat */
    uint64_t handles; /* idle ones, on the same queue */
    uint64_t queues;  /* idle ones, in the same daemon */
    uint64_t count;   /* of kept messages, blocked producers or dead ports */
    uint64_t rate;    /* messages a second, to a waiter */
    int64_t gap_ns;   /* before each leg of a round trip, so that the other side falls asleep */
    int64_t backoff_ns;
    int64_t time_ns;
    int64_t deadline_ns; /* for the queue to drain once the time is up */
    bool zero_copy;
    bool check_all;
    bool port;
};

extern struct settings settings;

#define CAN_BLOCK 1U  /* has a waiting call of its own */
#define CAN_SHARE 2U  /* takes several producers and consumers */
#define CAN_LEND 4U   /* writes and reads in place */
#define ONLY_CALLS 8U /* each request has its reply before the next goes */

struct worker;

struct contender {
    const char *name;
    const char *missing; /* the Debian package that this build lacked, or NULL */
    unsigned abilities;

    /* In the parent: makes a queue. A round trip has two, lanes 0 and 1. */
    void *(*create)(unsigned lane);

    /* In a worker: gives its end of a queue. If NULL, the queue serves as both ends. */
    void *(*attach)(void *queue, bool sending);

    /* Runs a worker's part: work() of loops.h, compiled around this contender's calls. */
    void (*work)(struct worker *worker);
};

/* Each file in queues/ defines one of these lists, which end with a NULL name. */
extern const struct contender emberq_contenders[], value_contenders[], wave_contenders[],
    call_contenders[], baseline_contenders[], ck_contenders[], rte_contenders[], boost_contenders[],
    iceoryx_contenders[], zeromq_contenders[], mq_contenders[], pipe_contenders[],
    futex_contenders[], faulty_contenders[];

/* The workloads. Each reports its figures and returns the trial's status. */
const char *stream_run(void);
const char *roundtrip_run(void);
const char *waiter_run(void);
const char *probe_run(void);
const char *nack_run(void);
const char *trays_run(void);
const char *hoard_run(void);
const char *blocked_run(void);
const char *large_run(void);
const char *prefilled_run(void);
const char *close_run(void);
const char *dead_run(void);
const char *purge_run(void);
const char *delete_run(void);

/* Repeats the step for the settings' time, and returns the nanoseconds that one took. */
double cost_of(void (*step)(void));

/* The report: one line of JSON on stdout. */
void report_open(void);
void report_figure(const char *name, double value);
int compare_u32(const void *left, const void *right);
void report_percentiles(uint32_t *nanoseconds, size_t count);
void report_print(const char *status);

#define EXIT_SKIPPED 77

/* These end the process, and in a worker the parent then reports the reason. */
_Noreturn __attribute__((cold, format(printf, 1, 2))) void fail(const char *format, ...);
_Noreturn __attribute__((cold, format(printf, 1, 2))) void skip(const char *format, ...);

/* Fails, naming `what` and errno, unless the call that it stands for succeeded. */
static inline void require(bool succeeded, const char *what)
{
    if (!succeeded)
        fail("%s: %s", what, strerror(errno));
}

/* Zeroed memory that forked workers share. */
void *shared_alloc(size_t size);

/* The largest power of two of slots that fits the ring's memory. */
size_t ring_slots(size_t slot_size);

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Stays busy for at least this long, and returns how long it took. */
static inline int64_t spin_for(int64_t nanoseconds)
{
    int64_t start = now_ns();
    int64_t spent;

    while ((spent = now_ns() - start) < nanoseconds)
        cpu_relax();
    return spent;
}
