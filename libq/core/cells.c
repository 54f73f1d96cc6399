#include "core/cells.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <emberq/detail/platform.h>

/* As on a GPU, a cell stays in registers only if its loops are unrolled. */
#undef EMBERQ_UNROLL
#define EMBERQ_UNROLL _Pragma("GCC unroll 3")

#include <emberq/detail/cell.h>

#include "core/sync.h"

size_t cells_length(uint32_t slots)
{
    size_t page = sysconf(_SC_PAGESIZE);

    return (slots * sizeof(struct emberq_cell) + page - 1) / page * page;
}

struct emberq_cell *cells_new(uint32_t slots)
{
    void *cells =
        mmap(NULL, cells_length(slots), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (cells == MAP_FAILED)
        return NULL;
    madvise(cells, cells_length(slots), MADV_DONTFORK);
    return cells;
}

void cells_free(struct emberq_cell *cells, uint32_t slots)
{
    munmap(cells, cells_length(slots));
}

/* A chunk of a payload whose padding may be read but holds anything. `left` is at least 1. */
ALWAYS_INLINE struct emberq_chunk padded_chunk(const char *bytes, uint32_t left)
{
    struct emberq_chunk chunk;

    memcpy(&chunk.low, bytes, 8);
    memcpy(&chunk.high, bytes + 8, 8);
    if (left < 16) {
        uint64_t kept = ~(UINT64_MAX << left % 8 * 8);

        chunk.low &= left < 8 ? kept : UINT64_MAX;
        chunk.high &= left < 8 ? 0 : kept;
    }
    return chunk;
}

ALWAYS_INLINE void cell_write(struct emberq_cell *cell, uint64_t ticket, const char *payload,
                              uint32_t size, uint64_t offset, uint32_t earlier)
{
    struct emberq_cell made = {.about = (uint64_t)earlier << 32 | size, .chunks = {{offset, 0}}};

    store_relaxed(&cell->about, made.about);
    EMBERQ_UNROLL
    for (uint32_t i = 0; i < EMBERQ_CELL_CHUNKS; i++) {
        if (i >= emberq_cell_chunks(size))
            break;
        if (size <= EMBERQ_CELL_BYTES)
            made.chunks[i] = padded_chunk(payload + 16 * i, size - 16 * i);
        store_relaxed(&cell->chunks[i].low, made.chunks[i].low);
        store_relaxed(&cell->chunks[i].high, made.chunks[i].high);
    }
    store_release(&cell->check, emberq_cell_check(&made, ticket)); /* [cell] */
}

void cells_write(struct emberq_cell *cells, uint32_t slots, const char *arena,
                 const emberq_message *messages, size_t count, uint32_t earlier)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t ticket = messages[i].private_position;
        const char *payload = messages[i].data;

        cell_write(&cells[ticket & (slots - 1)], ticket, payload, messages[i].size, payload - arena,
                   earlier);
    }
}

void cells_recall(struct emberq_cell *cells, uint32_t slot)
{
    store_release(&cells[slot].check, ~load_relaxed(&cells[slot].check)); /* [cell] */
}
