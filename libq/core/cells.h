/*
 * The feeder's side of a pop port's cells, which <emberq/detail/cell.h> describes. It never reads
 * what they say, so a stray store to one cannot come back with a good check.
 */
#pragma once

#include <string.h>

#include <emberq/detail/cell.h>

#include "core/sync.h"

/* Whole pages of zeros that a child does not inherit, or NULL. */
struct emberq_cell *cells_new(uint32_t slots);
void cells_free(struct emberq_cell *cells, uint32_t slots);
size_t cells_length(uint32_t slots);

/* The 8 bytes from `at` on, of a payload whose padding may be read but holds anything. */
ALWAYS_INLINE uint64_t padded_word(const char *payload, uint32_t size, uint32_t at)
{
    uint64_t word;

    memcpy(&word, payload + at, sizeof word);
    if (at + 8 <= size)
        return word;
    return at < size ? word & ~(UINT64_MAX << size % 8 * 8) : 0;
}

/* The payload is in the arena by now, at `offset`. */
ALWAYS_INLINE void cell_write(struct emberq_cell *cell, uint64_t ticket, const char *payload,
                              uint32_t size, uint64_t offset, uint32_t earlier)
{
    struct emberq_cell made = {.about = (uint64_t)earlier << 32 | size};

    store_relaxed(&cell->about, made.about);
    for (uint32_t i = 0; i < emberq_cell_chunks(size); i++) {
        made.chunks[i].low = size > EMBERQ_CELL_BYTES ? offset : padded_word(payload, size, 16 * i);
        made.chunks[i].high = size > EMBERQ_CELL_BYTES ? 0 : padded_word(payload, size, 16 * i + 8);
        store_relaxed(&cell->chunks[i].low, made.chunks[i].low);
        store_relaxed(&cell->chunks[i].high, made.chunks[i].high);
    }
    store_release(&cell->check, emberq_cell_check(&made, ticket)); /* [cell] */
}
