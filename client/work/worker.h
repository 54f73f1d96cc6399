/*
 * The state of `emberq work`. A slot holds one message from its acquisition until it is settled:
 *
 *   free -> running -> acknowledged                  the job succeeded
 *                   -> collecting -> publishing      ... and its stdout goes to --output first
 *                   -> collecting -> answered        ... or is the --reply
 *                   -> resting -> handed back        it failed, and has tries left
 *                   -> burying -> acknowledged       it failed for good: to the dead letters first
 *
 * A retry is a new delivery, so the queue keeps the count of tries and it outlives any worker.
 */
#pragma once

#include "cli/dead_letters.h"
#include "session.h"
#include "work/gpus.h"
#include "work/job.h"

struct slot {
    enum {
        SLOT_FREE,
        SLOT_RUNNING,
        SLOT_COLLECTING,
        SLOT_PUBLISHING,
        SLOT_RESTING,
        SLOT_BURYING
    } state;
    const char *gpu; /* or NULL */
    emberq_message message;
    bool pins_ring; /* the message is not in a tray yet */
    struct job job;
    int64_t began; /* of the try */
    int64_t due;   /* when a slot that is not running has its next step */
    int64_t since; /* when it came into its state */
};

struct worker {
    struct session session;
    struct slot *slots;
    unsigned slot_count;
    unsigned busy;
    struct gpus gpus;
    int passed_signals; /* a signalfd */
    sigset_t job_mask;

    struct session output;
    struct dead_letters dead_letters;
    uint64_t buried;
    uint64_t unburied; /* requests that failed, and for which the dead letters had no room */
    int joblog;        /* or -1 */

    int status;    /* of the first failure */
    bool draining; /* takes no more messages */
    bool ending;   /* and does not wait for its jobs */
    bool warned_of_tray;
};

/* Records a failure of the worker itself, and starts to drain. Ignores STATUS_DONE. */
void worker_fail(struct worker *worker, int status);

/* Starts the job for the message that has just been acquired into a free slot. */
void slot_start(struct worker *worker, struct slot *slot);

/* For a running slot whose job is over. */
void slot_finish(struct worker *worker, struct slot *slot);

/* When the slot next has something to do that none of its pipes will announce. */
int64_t slot_due(const struct worker *worker, const struct slot *slot);

/* Does that, if it is due. */
void slot_advance(struct worker *worker, struct slot *slot);
