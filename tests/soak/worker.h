/* The soak's workers. Each is a process that plays one role until it is ended. */
#pragma once

#include <sys/types.h>

#include "soak/ledger.h"

#define QUEUE_NAME "soak"
#define MESSAGE_MAX 6000 /* longer than what a pop copies without a hold */
#define BUFFER_SIZE 16384

/* Two partial waves, so that one can publish behind the other's hole. */
#define KERNEL_BLOCKS 2
#define KERNEL_THREADS 6
#define LANES (KERNEL_BLOCKS * KERNEL_THREADS)

#define EXIT_ENDED 0    /* there is nothing more to do in this round */
#define EXIT_RETIRED 10 /* it left in good order, and wants a successor */

/* What a worker shares with the supervisor. It outlives the worker. */
struct desk {
    uint64_t progress;
    int fuse; /* a signal that the worker is asked to send itself */
    bool sealed;
    pid_t guest; /* 0, or a program that is the queue's client in the worker's place */
    _Alignas(16) char pop_buffers[LANES][BUFFER_SIZE];
};

struct worker {
    struct ledger *ledger;
    struct desk *desk;
    uint64_t dice;
    uint64_t retires_at; /* of the desk's progress */
    uint16_t life;

    /* On a call queue: the account of calls, and what a consumer does in place of an ack. */
    struct book *book;
    int (*answer)(struct worker *worker, emberq *queue, const emberq_message *requests,
                  const uint32_t *numbers, uint32_t count);
};

struct role {
    const char *name;
    int (*play)(struct worker *worker); /* returns the exit status */
    bool is_caller;
};

#define ROLES 9
#define ROLES_MAX 16 /* of any soak */

extern const struct role roles[ROLES];

/* The same, with the headers and the library of release 0.1.0. Only its own soak has them. */
extern const struct role released_roles[ROLES] __attribute__((weak));

int play_pusher(struct worker *worker);
int play_batcher(struct worker *worker);
int play_reserver(struct worker *worker);
int play_kernel_pusher(struct worker *worker);
int play_acquirer(struct worker *worker);
int play_juggler(struct worker *worker);
int play_keeper(struct worker *worker);
int play_popper(struct worker *worker);
int play_kernel_consumer(struct worker *worker);

/* Counts a step forward, and lights the fuse if there is one. For any thread, with its own dice. */
void worker_advance(const struct worker *worker, uint64_t *dice);

bool worker_is_due_to_retire(const struct worker *worker);

/* Whether a producer should push some more. */
bool worker_may_produce(const struct worker *worker);

/* The exit status for a call's result. An error that has no reason is counted as a fault. */
int worker_status(const struct worker *worker, int result);

/* Whether a call failed only because the daemon is being restarted. */
bool daemon_was_away(int result);

/* Mostly short, now and then up to MESSAGE_MAX. */
uint32_t dice_size(uint64_t *dice);

int dice_verdict(uint64_t *dice);

struct reader reader_new(const struct worker *worker);
