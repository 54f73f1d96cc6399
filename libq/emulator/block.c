/*
 * Where the waves of a block meet: at its barrier, and at its end. Different places share no lock,
 * so TSan sees no order between their blocks that a GPU would not give.
 */
#include "emulator/block.h"

void grid_fail(struct grid *grid, const char *fault)
{
    const char *none = NULL;

    atomic_compare_exchange_strong(&grid->fault, &none, fault);
}

void block_init(struct block *block, struct grid *grid, uint32_t waves)
{
    *block = (struct block){.grid = grid, .waves = waves};
    pthread_mutex_init(&block->lock, NULL);
    pthread_cond_init(&block->changed, NULL);
}

void block_destroy(struct block *block)
{
    pthread_cond_destroy(&block->changed);
    pthread_mutex_destroy(&block->lock);
}

/* If no wave is running any more, opens the barrier or starts the next block. */
static void block_advance(struct block *block)
{
    struct grid *grid = block->grid;

    if (block->between + block->at_barrier < block->waves)
        return;
    if (block->at_barrier) {
        block->at_barrier = 0;
        block->shared = block->offered;
        block->barriers++;
    } else {
        block->index = grid_has_failed(grid)
                           ? grid->blocks
                           : atomic_fetch_add_explicit(&grid->next_block, 1, memory_order_relaxed);
        block->between = 0;
        block->turns++;
    }
    pthread_cond_broadcast(&block->changed);
}

/* Adds the caller to `waiters`, and returns the block's index once `epoch` has moved on. */
static uint64_t block_await(struct block *block, uint32_t *waiters, const uint64_t *epoch)
{
    pthread_mutex_lock(&block->lock);

    uint64_t before = *epoch;

    ++*waiters;
    block_advance(block);
    while (*epoch == before)
        pthread_cond_wait(&block->changed, &block->lock);

    uint64_t index = block->index;

    pthread_mutex_unlock(&block->lock);
    return index;
}

bool block_next(struct block *block, uint32_t *index)
{
    uint64_t next = block_await(block, &block->between, &block->turns);

    *index = (uint32_t)next;
    return next < block->grid->blocks;
}

void block_barrier(struct block *block)
{
    block_await(block, &block->at_barrier, &block->barriers);
}

void block_drop_wave(struct block *block)
{
    pthread_mutex_lock(&block->lock);
    block->waves--;
    block_advance(block);
    pthread_mutex_unlock(&block->lock);
}
