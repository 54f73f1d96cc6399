/*
 * One round of the soak: a new queue with a worker in each role, signals at random, then a seal, a
 * drain and an audit. The supervisor is one loop that never blocks on the queue.
 */
#pragma once

#include "soak/calls.h"

struct soak {
    struct ledger *ledger;
    struct book *book; /* NULL unless it is the soak of calls */
    const struct role *roles;
    uint32_t role_count;
    uint64_t dice;
    int64_t patience_ns; /* how long a standstill lasts before it is called wedged */
    const char *fault;   /* NULL, or one to plant */
    const char *build;
    const char *release; /* NULL, or its build: then half of the workers and daemons are its */

    uint64_t kills;
    uint64_t stops;
    uint64_t restarts;
    uint64_t purges;
    uint64_t released_workers;
    uint64_t released_daemons;
    int64_t longest_recovery_ns;
};

/* Runs until `soak->kills` has reached `kills`, or the ledger is full. */
void round_run(struct soak *soak, uint64_t kills);

/* Misbehaves on the queue, to show that the soak notices. False if there is no such fault. */
bool fault_is_known(const struct soak *soak);
void fault_plant(const struct soak *soak, emberq *queue);
