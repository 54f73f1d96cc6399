/* A kernel's grid, and a place in which its blocks are resident one after another. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct grid {
    void (*kernel)(const void *argument);
    const void *argument;
    uint32_t blocks;
    uint32_t threads; /* per block */
    uint32_t width;
    bool strict;
    _Atomic uint64_t next_block;
    const char *_Atomic fault; /* once set, every wave stops */
};

struct block {
    struct grid *grid;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t waves;      /* threads that serve this place */
    uint32_t between;    /* those that are done with the current block */
    uint32_t at_barrier; /* those whose lanes are all at the barrier */
    uint64_t turns;      /* how many blocks have started here */
    uint64_t barriers;   /* how many barriers have opened */
    uint64_t index;
    uint64_t offered; /* by thread 0, on its way to the barrier */
    uint64_t shared;  /* what it had offered when the barrier last opened */
};

void grid_fail(struct grid *grid, const char *fault);

static inline bool grid_has_failed(struct grid *grid)
{
    return atomic_load_explicit(&grid->fault, memory_order_relaxed) != NULL;
}

void block_init(struct block *block, struct grid *grid, uint32_t waves);
void block_destroy(struct block *block);

/* Waits for the block's other waves, and gives the next block's index while there is one. */
bool block_next(struct block *block, uint32_t *index);

/* Waits for the waves that have not ended. */
void block_barrier(struct block *block);

/* Counts out a wave whose thread could not be started. */
void block_drop_wave(struct block *block);
