/* Strict mode's record of the lanes that a pop or an acquire has parted, and that have not met. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_WIDTH 64

struct parting {
    uint64_t lanes;            /* those that are on their way from such a call */
    uint64_t unserved;         /* those that it told to call again */
    uint64_t site[MAX_WIDTH];  /* the call */
    uint64_t apart[MAX_WIDTH]; /* the lanes of the other kind that each has yet to meet */
    uint32_t sleeps;           /* that some have been held up by since the last such call */
};

/* `lane` leaves the call at `site`, which has served only some of `lanes`. */
void parting_begin(struct parting *parting, uint32_t lane, uint64_t site, uint64_t lanes,
                   uint64_t served);

/* `lanes` are at one place together. */
void parting_meet(struct parting *parting, uint64_t lanes);

/* All have met, or some go on without waiting to see whether they would. */
void parting_forget(struct parting *parting);

/* `lane` has come to `site`. Returns NULL, or an explanation that stays valid if AMD would hang. */
const char *parting_arrive(struct parting *parting, uint32_t lane, uint64_t site);

/* The lanes that must stay where they are for now, because `sleepers` may yet join them. */
uint64_t parting_held(struct parting *parting, uint64_t sleepers);
