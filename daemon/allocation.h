/*
 * Allocating a part of a file in full, so that no client meets a SIGBUS later. Gigabytes take
 * seconds, so it goes in steps, and the daemon serves others in between.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "quota.h"

/* From anything that works in steps and is not finished. */
#define STEP_AGAIN 1
#define STEP_AFTER_CHORES 2

struct allocation {
    struct charge charge;
    const char *folder; /* for messages */
    int fd;             /* borrowed */
    uint64_t offset;
    uint64_t length;
    uint64_t done;
};

/* Whether the folder has the room, once `freed` bytes more are free. */
bool allocation_fits(const struct allocation *allocation, uint64_t freed);

/*
 * With all but `done` and the charge's bytes filled in: checks the limits and takes the charge.
 * Returns STEP_AFTER_CHORES if they may yet make the room.
 */
int allocation_begin(struct allocation *allocation, const struct charge *refund,
                     struct refusal *refusal);

/* Returns STEP_AGAIN, 0 or an error. */
int allocation_step(struct allocation *allocation, struct refusal *refusal);

/* Gives the charge back. What was allocated is the caller's to charge for or to drop. */
void allocation_end(struct allocation *allocation);

/* For stamps: unguessable, so that no payload looks like a record's header. */
uint64_t random_salt(void);
