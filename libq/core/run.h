/*
 * The runs of a log. Each port has one: a region with a tray's place in the table and a tray's
 * life, so that it is closed when its owner ends it and abandoned when that dies. But it is retired
 * only when the daemon drops it. <emberq/detail/log_layout.h> has what lies in it.
 */
#pragma once

#include <emberq/detail/log_layout.h>

#include "core/file.h"

#define RUN_COMMAND_BYTES 20
#define LOG_CELL_BYTES (EMBERQ_LOG_CELL_WORDS * 8UL)

/* A run's entry in the table of regions. The daemon writes it before the run opens. */
struct __attribute__((may_alias)) run_entry {
    uint64_t state;
    uint64_t offset;
    uint64_t size; /* of each of its rings */
    uint64_t salt;
    uint64_t serial; /* 1 for a log's first run */
    uint32_t pid;
    char command[RUN_COMMAND_BYTES];
};

enum side {
    SIDE_KERNELS,
    SIDE_HOST,
    SIDES
};

static inline uint64_t side_length(uint64_t size)
{
    return align_region(EMBERQ_LOG_TABLE_BYTES + size);
}

static inline uint64_t run_length(uint64_t size)
{
    return SIDES * side_length(size);
}

/* So that no record or entry of one side is valid on the other. */
static inline uint64_t side_salt(uint64_t run_salt, enum side side)
{
    return side == SIDE_HOST ? ~run_salt : run_salt;
}

static inline struct run_entry *run_entry(const struct file *file, uint32_t index)
{
    return (struct run_entry *)&file->shared->regions[index];
}

static inline char *run_side(const struct region *run, enum side side)
{
    return run->data + side * side_length(run->run.size);
}

/* How many lines the first ticket is ahead of the second, or of a count of lines. */
static inline int64_t lines_between(uint64_t ticket, uint64_t earlier)
{
    const int cell_bits = 64 - EMBERQ_LOG_LINE_BITS;

    return (int64_t)((ticket - earlier) << cell_bits) >> cell_bits;
}

struct side_count {
    uint64_t written; /* lines */
    uint64_t kept;
    uint64_t used; /* bytes */
};

/* From a few of the ring's tickets. It can be too low while a record is half written. */
struct side_count side_count(const struct region *run, enum side side);

/* Prepares a free entry for the log's next run, which is of the client in that seat. */
void run_describe(struct file *file, uint32_t index, const struct emberq_seat *seat);

/* Retires a run that has ended, and counts its lines as dropped. */
void run_drop(struct file *file, const struct region *run);
