/* The daemon's limits, and what each user has of them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "refusal.h"

struct limits {
    uint64_t memory;
    uint64_t user_memory; /* 0: half of `memory`, and all of it for root and the daemon's user */
    uint64_t queues;
    uint64_t connections; /* for each user */
};

struct account {
    struct account *next;
    struct quota *quota;
    uid_t uid;
    uint64_t memory;
    uint64_t connections;
    uint64_t unsent; /* bytes of replies */
};

struct quota {
    struct limits limits;
    uint64_t memory;
    struct account *accounts;
};

/* Memory that counts against an account until it is set back to 0. */
struct charge {
    struct account *account;
    uint64_t bytes;
};

/* NULL if memory runs out. Accounts last as long as the quota. */
struct account *quota_account(struct quota *quota, uid_t uid);
void quota_free(struct quota *quota);

uint64_t account_memory_limit(const struct account *account);

/* Whether `bytes` more are within the limits, once `refund` (which may be NULL) has gone. */
int account_check(const struct account *account, uint64_t bytes, const struct charge *refund,
                  struct refusal *refusal);

void charge_set(struct charge *charge, uint64_t bytes);
