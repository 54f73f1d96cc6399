/*
 * A reader's way through one ring. Each pass first finds the newest whole record, and then walks up
 * to it. Line numbers have no gaps, so every line before that one is given or counted as missed, or
 * else lies in a hole, which later passes try again. docs/design.md has the argument.
 */
#pragma once

#include "log/view.h"

#define MOST_HOLES 64

/* The cells that hold the lines from `line` up to `end_line`, or will. */
struct span {
    uint32_t cell;
    uint32_t cells;
    int64_t line;
    int64_t end_line;
};

/* What lasts from pass to pass. Zeroed, it is before the first line. */
struct cursor {
    int64_t line;      /* the last that a pass has reached */
    uint32_t cell;     /* the first after that line's */
    uint32_t swept;    /* how far the search behind large holes has come */
    bool has_searched; /* the whole ring */
    uint32_t hole_count;
    struct span holes[MOST_HOLES];
    int64_t *spoken; /* once there have been holes: by a thread's hashes, its last line or more */
};

struct pass {
    struct cursor *cursor;
    enum side side;
    bool is_last;                      /* so a hole is missed */
    int64_t seen_at;                   /* when it found `newest`; 0 once it has waited for a hole */
    struct span spans[MOST_HOLES + 1]; /* the holes, and then what is new */
    uint32_t span;
    uint32_t span_count;
    bool is_overwritten; /* the start of that span */
    struct log_record newest;
    struct view view;

    /* What it has come to. The caller zeroes `missed` once it has told of them. */
    uint64_t missed;
    const struct log_record *record; /* after those; NULL at the pass's end */
    struct log_record found;
};

void pass_begin(struct pass *pass, struct cursor *cursor, struct side_place place, enum side side,
                bool is_last);

/* Looks for a newer record than it has found so far, and says whether there is one. */
bool pass_survey(struct pass *pass);

/* Ends the surveys, and goes to the first record. */
void pass_set_out(struct pass *pass);
void pass_advance(struct pass *pass);

void cursor_free(struct cursor *cursor);
