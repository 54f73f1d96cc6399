/*
 * One side of a run, as a reader sees it: in copies that pread(2) makes. A reader maps nothing, so
 * no writer can change what it has checked, and no cut or punch of the file can fault it.
 */
#pragma once

#include "core/run.h"

#define WINDOW_CELLS 256U
#define LOG_RECORD_WORDS                                                                           \
    (EMBERQ_LOG_WORD_ARGUMENTS + EMBERQ_LOG_MOST_ARGUMENTS * (1 + (EMBERQ_LOG_MOST_TEXT + 8) / 8))

/* A whole record, without the tickets of its further cells. */
struct log_record {
    int64_t line; /* from 1, and with no wrap; 0 if there is no record */
    uint64_t words[LOG_RECORD_WORDS];
};

struct side_place {
    int fd;
    uint64_t offset;
    uint64_t salt;
    uint32_t cells;
};

struct view {
    struct side_place side;
    uint32_t first; /* the window's first cell, or UINT32_MAX */
    uint64_t window[WINDOW_CELLS * EMBERQ_LOG_CELL_WORDS];
};

/* What is missing from the file reads as zeros. */
void read_or_zero(int fd, void *to, size_t size, uint64_t offset);

/* Makes the next look at any cell a new one. */
static inline void view_refresh(struct view *view)
{
    view->first = UINT32_MAX;
}

void view_fetch(struct view *view, uint32_t first);

/* A cell's number counts on from lap to lap. */
static inline const uint64_t *view_cell(struct view *view, uint32_t cell)
{
    uint32_t in_ring = cell & (view->side.cells - 1);

    if ((in_ring & -WINDOW_CELLS) != view->first)
        view_fetch(view, in_ring & -WINDOW_CELLS);
    return &view->window[emberq_log_cell_word(in_ring, WINDOW_CELLS)];
}

/* Fills in the words, if a whole record starts at that cell. */
bool view_record(struct view *view, uint32_t cell, struct log_record *record);

/* False unless that site's entry is whole. */
bool side_entry(const struct side_place *side, uint32_t slot, struct emberq_log_entry *entry);

static inline uint32_t record_words(const struct log_record *record)
{
    return (uint32_t)record->words[EMBERQ_LOG_WORD_ABOUT] >> 16;
}

static inline uint32_t record_cells(const struct log_record *record)
{
    return EMBERQ_LOG_CELLS(record_words(record));
}

static inline uint32_t record_cell(const struct log_record *record)
{
    return record->words[EMBERQ_LOG_WORD_TICKET] >> EMBERQ_LOG_LINE_BITS;
}

static inline uint64_t record_block(const struct log_record *record)
{
    return record->words[EMBERQ_LOG_WORD_PLACE] >> EMBERQ_LOG_THREAD_BITS;
}

static inline uint32_t record_thread(const struct log_record *record)
{
    return record->words[EMBERQ_LOG_WORD_PLACE] & ((1U << EMBERQ_LOG_THREAD_BITS) - 1);
}
