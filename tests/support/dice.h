/* For seeded tests. EMBERQ_SEED=N starts from that seed, and EMBERQ_SEEDS=N tries that many. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static unsigned short dice[3];
static unsigned seed;

#define ANY_OF(array) (array)[below(sizeof(array) / sizeof *(array))]

static inline size_t below(size_t limit)
{
    return limit ? (size_t)nrand48(dice) % limit : 0;
}

static inline unsigned number_from(const char *variable, unsigned otherwise)
{
    const char *text = getenv(variable);

    return text ? strtoul(text, NULL, 10) : otherwise;
}

static inline void for_each_seed(unsigned usual_count, void (*run)(void))
{
    seed = number_from("EMBERQ_SEED", 1);
    for (unsigned left = number_from("EMBERQ_SEEDS", usual_count); left; left--, seed++) {
        memcpy(dice, (unsigned short[]){0x330e, seed, seed >> 16}, sizeof dice);
        run();
    }
}
