#include "soak/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "core/sync.h"

#define FUSE_NS 40000

const struct role roles[ROLES] = {
    {"pusher", play_pusher, false},
    {"batcher", play_batcher, false},
    {"reserver", play_reserver, false},
    {"pushing kernel", play_kernel_pusher, false},
    {"acquirer", play_acquirer, false},
    {"juggler", play_juggler, false},
    {"keeper", play_keeper, false},
    {"popper", play_popper, false},
    {"consuming kernel", play_kernel_consumer, false},
};

/*
 * With more processes than cores, a signal from outside mostly finds its target asleep. A timer
 * that a running worker sets for some microseconds ahead hits it at any instruction of its work.
 */
static void light_fuse(const struct worker *worker, int signal, uint64_t *dice)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    struct itimerspec delay = {.it_value.tv_nsec = 1 + dice_below(dice, FUSE_NS)};
    timer_t timer;

    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return;
    if (signal == SIGKILL)
        ledger_note_kill(worker->ledger, worker->life);
    timer_settime(timer, 0, &delay, NULL);
}

void worker_advance(const struct worker *worker, uint64_t *dice)
{
    int signal = load_relaxed(&worker->desk->fuse) ? exchange(&worker->desk->fuse, 0) : 0;

    fetch_add(&worker->desk->progress, 1);
    if (signal)
        light_fuse(worker, signal, dice);
}

bool worker_is_due_to_retire(const struct worker *worker)
{
    return load_relaxed(&worker->desk->progress) >= worker->retires_at;
}

bool worker_may_produce(const struct worker *worker)
{
    return !worker_is_due_to_retire(worker) && !ledger_is_full(worker->ledger);
}

bool daemon_was_away(int result)
{
    return result == -ECONNREFUSED || result == -ETIMEDOUT;
}

int worker_status(const struct worker *worker, int result)
{
    if (result == -EPIPE && load_seq_cst(&worker->desk->sealed))
        return EXIT_ENDED;
    if (result < 0 && !daemon_was_away(result))
        ledger_fault(worker->ledger, COUNT_FAILED, "%s: %s", strerror(-result), emberq_error());
    return EXIT_RETIRED;
}

uint32_t dice_size(uint64_t *dice)
{
    static const uint32_t limits[] = {17, 48, 48, 80, 80, 300, 1500, MESSAGE_MAX + 1};
    uint32_t limit = limits[dice_below(dice, sizeof limits / sizeof *limits)];

    return sizeof(struct label) + dice_below(dice, limit - sizeof(struct label));
}

int dice_verdict(uint64_t *dice)
{
    uint32_t roll = dice_below(dice, 16);

    return roll == 0 ? EMBERQ_NACK : roll == 1 ? EMBERQ_UNREAD : EMBERQ_ACK;
}

struct reader reader_new(const struct worker *worker)
{
    uint32_t *newest = worker->book ? NULL : calloc(LEDGER_STREAMS, sizeof *newest);

    if (!newest && !worker->book)
        abort();
    return (struct reader){worker->ledger, worker->life, newest, false};
}
