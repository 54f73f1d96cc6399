/*
 * What a log's writers and readers agree on. Not an interface; docs/design.md explains it.
 *
 * Each port has a run in the log's file, with one side for its kernels and one for its host
 * threads. A side is a table of call sites and then a ring of cells:
 *
 *   sites | tile | tile | ...        a tile: word 0 of 32 cells | word 1 of those cells | ...
 *
 * So each store of a wave covers contiguous bytes. Writers only store there, with no order. Readers
 * believe nothing whose check is wrong.
 */
#ifndef EMBERQ_DETAIL_LOG_LAYOUT_H
#define EMBERQ_DETAIL_LOG_LAYOUT_H

#include <emberq/detail/cell.h>

/*
 * In a log's emberq_gpu, `data` is the address of a side, `size` the cells of its ring, and `base`
 * the host's address of the port. The port is off with any other direction.
 */
#define EMBERQ_DIRECTION_LOG 8U

/* Call sites */

#define EMBERQ_LOG_SITES 1024U
#define EMBERQ_LOG_FILE_BYTES 64U /* the end of a longer path is kept */
#define EMBERQ_LOG_FORMAT_BYTES 400U
#define EMBERQ_LOG_SITE_BYTES 488U

/* Written by every wave that meets the site unmarked, and by all with the same words. */
struct emberq_log_entry {
    emberq_u64 check;
    emberq_u64 epoch;                           /* the clock at the side's first call */
    emberq_u64 about;                           /* the bytes of `text` << 32 | the line */
    emberq_u64 text[EMBERQ_LOG_SITE_BYTES / 8]; /* file, format and condition, with NULs between */
};

#define EMBERQ_LOG_TABLE_BYTES (EMBERQ_LOG_SITES * sizeof(struct emberq_log_entry))

/* In the writers' own memory, zeroed. */
struct emberq_log_state {
    emberq_u64 ticket; /* the last line, and the first free cell */
    emberq_u64 unused0[15];
    emberq_u64 epoch;
    emberq_u64 unused1[15];
    emberq_u64 marks[EMBERQ_LOG_SITES]; /* 0, or a site's key; | 1 once its entry is written */
};

/* Records */

/* A ticket is a cell << 40 | a line. Lines count from 1, and both wrap. */
#define EMBERQ_LOG_LINE_BITS 40
#define EMBERQ_LOG_TICKET(cells, lines) (((emberq_u64)(cells) << EMBERQ_LOG_LINE_BITS) + (lines))

#define EMBERQ_LOG_CELL_WORDS 8U
#define EMBERQ_LOG_TILE_CELLS 32U

/*
 * A record's words. After the arguments come the bytes of those that are text. Every cell begins
 * with a ticket, which has the record's line and that cell, so further cells hold 7 words each.
 */
enum emberq_log_word {
    EMBERQ_LOG_WORD_TICKET,
    EMBERQ_LOG_WORD_CHECK, /* of the salt and the other words */
    EMBERQ_LOG_WORD_CLOCK,
    EMBERQ_LOG_WORD_PLACE,
    EMBERQ_LOG_WORD_ABOUT, /* the arguments' kinds << 32 | the record's words << 16 | its site */
    EMBERQ_LOG_WORD_ARGUMENTS
};

#define EMBERQ_LOG_CELLS(words) (((words) + 5) / 7)

/* On the host's side, the block is the last of the kernels' lines that the thread could see. */
#define EMBERQ_LOG_THREAD_BITS 24
#define EMBERQ_LOG_PLACE(block, thread) ((emberq_u64)(block) << EMBERQ_LOG_THREAD_BITS | (thread))

/* Two bits for each argument. */
enum emberq_log_kind {
    EMBERQ_LOG_ABSENT,
    EMBERQ_LOG_INTEGER, /* or a pointer */
    EMBERQ_LOG_REAL,    /* a double */
    EMBERQ_LOG_TEXT     /* its length, which is one over the most if it goes on */
};

#define EMBERQ_LOG_MOST_ARGUMENTS 16U
#define EMBERQ_LOG_MOST_TEXT 255U

/* Which word of a ring of `cells` is the first of a cell. The others follow a tile's width apart.
 */
EMBERQ_INLINE emberq_u32 emberq_log_cell_word(emberq_u32 cell, emberq_u32 cells)
{
    cell &= cells - 1;
    return cell + (cell & ~(EMBERQ_LOG_TILE_CELLS - 1)) * (EMBERQ_LOG_CELL_WORDS - 1);
}

#endif
