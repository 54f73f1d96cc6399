#include "core/run.h"

#include "core/region.h"

#define LINE_MASK ((1ULL << EMBERQ_LOG_LINE_BITS) - 1)

static uint64_t ticket_at(const uint64_t *ring, uint32_t cell, uint32_t cells)
{
    return load_relaxed(&ring[emberq_log_cell_word(cell, cells)]);
}

/* Lines rise from the first cell to the newest, and all after that are older. */
struct side_count side_count(const struct region *run, enum side side)
{
    const uint64_t *ring = (const uint64_t *)(run_side(run, side) + EMBERQ_LOG_TABLE_BYTES);
    uint32_t cells = run->run.size / LOG_CELL_BYTES;
    uint64_t first = ticket_at(ring, 0, cells);
    uint64_t newest = first;
    uint32_t last = 0;

    if (!first)
        return (struct side_count){0};
    for (uint32_t step = cells / 2; step; step /= 2) {
        uint64_t ticket = ticket_at(ring, last + step, cells);

        if (ticket && lines_between(ticket, first) >= 0) {
            newest = ticket;
            last += step;
        }
    }

    uint64_t oldest = ticket_at(ring, last + 1, cells);

    return (struct side_count){
        .written = newest & LINE_MASK,
        .kept = lesser(oldest ? (newest - oldest + 1) & LINE_MASK : newest & LINE_MASK, cells),
        .used = (oldest ? cells : last + 1) * LOG_CELL_BYTES,
    };
}

void run_describe(struct file *file, uint32_t index, const struct emberq_seat *seat)
{
    struct run_entry *entry = run_entry(file, index);

    tally(&file->shared->runs, 1);
    store_relaxed(&entry->serial, load_relaxed(&file->shared->runs));
    store_relaxed(&entry->pid, load_relaxed(&seat->pid));
    for (size_t i = 0; i < sizeof entry->command; i++)
        store_relaxed(&entry->command[i], load_relaxed(&seat->command[i]));
}

/* In this order, so that no reader counts the lines of a run that it can still see. */
void run_drop(struct file *file, const struct region *run)
{
    uint64_t lines = side_count(run, SIDE_KERNELS).written + side_count(run, SIDE_HOST).written;

    if (region_retire(file, run))
        fetch_add(&file->shared->dropped_lines, lines);
}
