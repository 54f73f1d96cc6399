/*
 * A keeper is the process between the worker and one job. A killed worker can clean up nothing, so
 * the keeper outlives it by a moment and ends the job with all that the job has started.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Asks a keeper to end its job: with SIGTERM, and with SIGKILL two seconds later. */
#define KEEPER_END SIGUSR1

struct keeper_orders {
    char **arguments;
    int input;
    int output; /* -1: the worker's own stdout */
    int64_t timeout;
    pid_t worker;
    sigset_t mask; /* for the job */
};

struct outcome {
    enum {
        OUTCOME_LOST, /* the keeper was killed */
        OUTCOME_NOT_STARTED,
        OUTCOME_EXITED,
        OUTCOME_TIMED_OUT,
        OUTCOME_ENDED, /* on request */
    } kind;
    int detail; /* the errno if not started; the wait status if exited */
};

/* The life of a keeper. Call it in a new process that has every signal blocked. */
struct outcome keeper_run(const struct keeper_orders *orders);
