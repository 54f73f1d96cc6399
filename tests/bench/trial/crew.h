/* The pinned worker processes of a trial, and the board that they share with the parent. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "bench/trial/trial.h"

#define CREW_MAX 64
#define SAMPLES_MAX (1U << 20)

/* Two cache lines, since some processors fetch them in pairs. */
#define APART _Alignas(128)

enum phase {
    PHASE_SETUP,
    PHASE_WARM,
    PHASE_MEASURE,
    PHASE_STOP
};

/* The messages that one worker has sent, or has received. */
struct tally {
    APART _Atomic uint64_t count;
    uint64_t digest;
};

struct board {
    APART _Atomic enum phase phase;
    APART atomic_uint ready;
    atomic_uint done;
    atomic_uint producers_done;
    APART _Atomic uint64_t ball;   /* the probe's cache line */
    APART _Atomic uint64_t filled; /* backlog: how many the consumer may have taken */
    APART _Atomic int64_t held_ns; /* round trip: how long the far side kept the message */
    APART double probe_ns[2];      /* before and after */
    long echo_sleeps;
    size_t sample_count;
    struct tally sent[CREW_MAX];
    struct tally received[CREW_MAX];
    uint32_t samples[SAMPLES_MAX];
};

extern struct board *board;

enum role {
    ROLE_PRODUCE,
    ROLE_CONSUME,
    ROLE_PING,
    ROLE_ECHO
};

struct worker {
    enum role role;
    unsigned index; /* among those of its role */
    unsigned cpu;   /* counted among those that the trial may use */
    void *in;       /* the queue to receive from, or NULL; in the worker, its end of it */
    void *out;      /* the same for sending */
};

void crew_open(void);

/* Forks a process, pinned to that CPU, that dies with its parent. Returns 0 in the child. */
pid_t crew_fork(unsigned cpu);

pthread_t thread_start(void *(*run)(void *), void *argument);

/* Sleeps, but fails once a worker has failed or the trial is told to end. */
void crew_nap(int64_t nanoseconds);

/* Waits for the workers to exit. At the deadline it kills them and returns false. */
bool crew_join(int64_t deadline);

/* Starts the workers and returns once they run. The first two probe, before and after the work. */
void crew_start(struct worker *workers, unsigned count, void (*work)(struct worker *));

/* Waits until this many messages have been received in all, or the patience runs out. */
void crew_await(uint64_t count, int64_t patience);

/* Fails unless all that was sent has been received, once. */
void crew_audit(void);

uint64_t tally_total(const struct tally *tallies);

/* The two halves of the probe. probe_serve() returns a cache line's round trip in nanoseconds. */
double probe_serve(void);
void probe_return(void);

static inline enum phase phase_now(void)
{
    return atomic_load_explicit(&board->phase, memory_order_relaxed);
}
