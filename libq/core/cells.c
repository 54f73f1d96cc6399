#include "core/cells.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <emberq/detail/platform.h>

/* As on a GPU, a cell stays in registers only if its loops are unrolled. */
#undef EMBERQ_UNROLL
#define EMBERQ_UNROLL _Pragma("GCC unroll 3")

#include <emberq/detail/box.h>

#include "core/tray.h"

size_t cells_length(uint32_t slots, uint32_t room)
{
    size_t page = sysconf(_SC_PAGESIZE);
    size_t length = EMBERQ_OUTBOX_AT(slots) * sizeof(struct emberq_chunk) +
                    (room ? EMBERQ_BOX_BYTES(slots, room) : 0);

    return (length + page - 1) / page * page;
}

struct emberq_chunk *cells_new(uint32_t slots, uint32_t room)
{
    size_t length = cells_length(slots, room);
    void *cells = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (cells == MAP_FAILED)
        return NULL;
    madvise(cells, length, MADV_DONTFORK);
    return cells;
}

void cells_free(struct emberq_chunk *cells, uint32_t slots, uint32_t room)
{
    munmap(cells, cells_length(slots, room));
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

/* `head` is in the first plane, and `slots` leads from one plane to the next. */
ALWAYS_INLINE void cell_write(struct emberq_chunk *head, size_t slots, uint64_t ticket,
                              const char *payload, uint64_t about)
{
    struct emberq_cell made = {.head.high = about};
    uint32_t size = emberq_cell_size(&made);

    EMBERQ_UNROLL
    for (uint32_t i = 0; i < EMBERQ_CELL_CHUNKS; i++) {
        struct emberq_chunk *chunk = head + (EMBERQ_PLANE_CHUNKS + i) * slots;

        if (i >= emberq_cell_chunks(size))
            break;
        made.chunks[i] = padded_chunk(payload + 16 * i, size - 16 * i);
        store_relaxed(&chunk->low, made.chunks[i].low);
        store_relaxed(&chunk->high, made.chunks[i].high);
    }
    store_relaxed(&head->high, about);
    store_release(&head->low, emberq_cell_check(&made, ticket)); /* [cell] */
}

void cells_write(struct emberq_chunk *cells, const struct tray *tray,
                 const emberq_message *messages, size_t count, uint32_t earlier)
{
    const char *arena = tray->arena;
    const uint32_t slots = tray->slots;
    const uint32_t hidden = tray->hidden;

    for (size_t i = 0; i < count; i++) {
        uint64_t ticket = messages[i].private_position;
        const char *payload = (const char *)messages[i].data + hidden;
        size_t size = messages[i].size - hidden;

        if (size <= EMBERQ_ABOUT_SIZE_MAX && earlier <= EMBERQ_ABOUT_EARLIER_MAX)
            cell_write(&cells[ticket & (slots - 1)], slots, ticket, payload,
                       EMBERQ_ABOUT(size, earlier, payload - arena));
    }
}

void cells_note_smallest(struct emberq_chunk *cells, uint32_t slots, uint64_t size)
{
    store_relaxed(&cells[(size_t)EMBERQ_PLANE_SMALLEST * slots].low, size);
}

void cells_recall(struct emberq_chunk *cells, uint32_t slot)
{
    store_release(&cells[slot].low, ~load_relaxed(&cells[slot].low)); /* [cell] */
}
