#include "log/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"

#define CELL_MASK ((1U << (64 - EMBERQ_LOG_LINE_BITS)) - 1)
#define MOST_LINES (1LL << 62) /* which only forged tickets reach */
#define SPOKEN_SLOTS (1U << 15)

/* A sweep of the whole ring takes at most this many surveys. */
#define SURVEYS_PER_SWEEP 64

/* A GPU's stores can overtake each other, by far less than this. */
#define OVERTAKING_NS 1000000

void pass_begin(struct pass *pass, struct cursor *cursor, struct side_place place, enum side side,
                bool is_last)
{
    pass->cursor = cursor;
    pass->side = side;
    pass->is_last = is_last;
    cursor->has_searched &= !is_last;
    pass->newest.line = 0;
    pass->view.side = place;
    pass->missed = 0;
    pass->record = NULL;
}

void cursor_free(struct cursor *cursor)
{
    free(cursor->spoken);
    cursor->spoken = NULL;
}

/* Surveying */

static int64_t last_line(const struct pass *pass)
{
    return pass->newest.line ? pass->newest.line : pass->cursor->line;
}

static uint32_t end_cell(const struct pass *pass)
{
    const struct log_record *newest = &pass->newest;

    return newest->line ? record_cell(newest) + record_cells(newest) : pass->cursor->cell;
}

/* The line that is nearest to those seen so far. */
static int64_t line_of(const struct pass *pass, uint64_t ticket)
{
    int64_t near = last_line(pass) ? last_line(pass) : 1LL << (EMBERQ_LOG_LINE_BITS - 1);

    return near + lines_between(ticket, (uint64_t)near);
}

/* Backwards, so that few records have to be checked. */
static bool survey_window(struct pass *pass, uint32_t cell)
{
    uint32_t first = cell & -WINDOW_CELLS;
    int64_t before = last_line(pass);

    for (uint32_t left = lesser(pass->view.side.cells, WINDOW_CELLS); left--;) {
        uint64_t ticket = *view_cell(&pass->view, first + left);

        if (!ticket || line_of(pass, ticket) <= last_line(pass) || last_line(pass) > MOST_LINES ||
            !view_record(&pass->view, first + left, &pass->found))
            continue;
        pass->newest.line = line_of(pass, ticket);
        memcpy(pass->newest.words, pass->found.words,
               record_words(&pass->found) * sizeof(uint64_t));
    }
    return last_line(pass) != before;
}

/* A follower reads on while it finds news, and sweeps the rest of the ring a little at a time. */
bool pass_survey(struct pass *pass)
{
    struct cursor *cursor = pass->cursor;
    uint32_t windows = (pass->view.side.cells + WINDOW_CELLS - 1) / WINDOW_CELLS;
    bool is_thorough = !cursor->has_searched;
    int64_t before = last_line(pass);
    uint32_t cell = end_cell(pass);

    view_refresh(&pass->view);
    for (uint32_t left = windows, quiet = 0; left-- && (is_thorough || quiet < 2);) {
        quiet = survey_window(pass, cell) ? 0 : quiet + 1;
        cell += WINDOW_CELLS;
    }
    for (uint32_t left = (windows + SURVEYS_PER_SWEEP - 1) / SURVEYS_PER_SWEEP; left--;)
        survey_window(pass, cursor->swept += WINDOW_CELLS);
    cursor->has_searched = true;
    pass->seen_at = monotonic_ns();
    return last_line(pass) != before;
}

/* Each thread's order */

/* Two slots, since other threads raise them too. The lower is the nearer to the truth. */
static void find_spoken(const struct pass *pass, const struct log_record *record, int64_t *slots[2])
{
    uint64_t thread =
        pass->side == SIDE_HOST ? record_thread(record) : record->words[EMBERQ_LOG_WORD_PLACE];
    uint64_t hash = emberq_cell_mix(emberq_cell_mix(EMBERQ_MAGIC, thread), 0);

    slots[0] = &pass->cursor->spoken[hash % SPOKEN_SLOTS];
    slots[1] = &pass->cursor->spoken[(hash >> 32) % SPOKEN_SLOTS];
}

/* False if a later line of its thread may have been given. */
static bool take_turn(const struct pass *pass, const struct log_record *record)
{
    int64_t *slots[2];

    if (!pass->cursor->spoken)
        return true;
    find_spoken(pass, record, slots);
    if (*slots[0] > record->line && *slots[1] > record->line)
        return false;
    for (int i = 0; i < 2; i++)
        *slots[i] = *slots[i] > record->line ? *slots[i] : record->line;
    return true;
}

/* Walking */

static bool is_among_new_lines(const struct pass *pass)
{
    return pass->newest.line && pass->span + 1 == pass->span_count;
}

/*
 * Whether the newest record ends over a lap after the span's start; or may, where there are so many
 * lines between them that the cells' count could have wrapped.
 */
static bool is_lapped(const struct pass *pass, const struct span *span)
{
    uint32_t cells = pass->view.side.cells;

    return last_line(pass) - span->line >=
               (int64_t)lesser(cells, CELL_MASK / EMBERQ_LOG_CELLS(LOG_RECORD_WORDS + 7)) ||
           ((end_cell(pass) - span->cell) & CELL_MASK) > cells;
}

static void note_gap(struct pass *pass, struct span gap)
{
    struct cursor *cursor = pass->cursor;
    bool may_fill =
        gap.cells && !pass->is_last && !pass->is_overwritten && cursor->hole_count < MOST_HOLES;

    if (may_fill && !cursor->spoken)
        cursor->spoken = calloc(SPOKEN_SLOTS, sizeof *cursor->spoken);
    if (may_fill && cursor->spoken)
        cursor->holes[cursor->hole_count++] = gap;
    else
        pass->missed += (uint64_t)(gap.end_line - gap.line);
}

/* Puts the span's first whole record in `found`, and returns what lies before that. */
static struct span search_span(struct pass *pass, const struct span *span)
{
    struct span gap = {span->cell, 0, span->line, span->end_line};

    for (; gap.cells < span->cells; gap.cells++) {
        uint64_t ticket = *view_cell(&pass->view, span->cell + gap.cells);
        int64_t line = line_of(pass, ticket);

        pass->is_overwritten |= ticket && line > last_line(pass);
        if (line >= span->line && line < span->end_line &&
            view_record(&pass->view, span->cell + gap.cells, &pass->found)) {
            gap.end_line = pass->found.line = line;
            break;
        }
    }
    return gap;
}

/* Once in a pass, which is enough for all that was stored before the newest record. */
static bool await_stragglers(struct pass *pass)
{
    int64_t until = pass->seen_at + OVERTAKING_NS;

    if (!pass->seen_at || pass->is_overwritten)
        return false;
    pass->seen_at = 0;
    nap_until(until);
    view_refresh(&pass->view);
    return true;
}

/* Steps over the span's next record, and says whether it has one. */
static bool step_in_span(struct pass *pass, struct span *span)
{
    struct span gap = search_span(pass, span);

    if (gap.line < gap.end_line && is_among_new_lines(pass) && await_stragglers(pass))
        gap = search_span(pass, span);
    if (gap.line < gap.end_line)
        note_gap(pass, gap);
    pass->is_overwritten = false;
    if (gap.end_line == span->end_line)
        return false;

    uint32_t passed = lesser(gap.cells + record_cells(&pass->found), span->cells);

    *span =
        (struct span){span->cell + passed, span->cells - passed, gap.end_line + 1, span->end_line};
    return true;
}

/* Of the new lines it keeps the last lap. A hole that has been lapped is given up. */
static void enter_span(struct pass *pass)
{
    struct span *span = &pass->spans[pass->span];
    uint32_t cells = pass->view.side.cells;

    pass->is_overwritten = is_lapped(pass, span);
    if (pass->is_overwritten) {
        span->cell = end_cell(pass) - cells;
        span->cells = is_among_new_lines(pass) ? cells - record_cells(&pass->newest) : 0;
    }
}

void pass_advance(struct pass *pass)
{
    while (pass->span < pass->span_count) {
        if (!step_in_span(pass, &pass->spans[pass->span])) {
            if (++pass->span < pass->span_count)
                enter_span(pass);
        } else if (take_turn(pass, &pass->found)) {
            pass->record = &pass->found;
            return;
        } else {
            pass->missed++;
        }
    }

    /* From the survey's copy, so that a pass gives a line however fast the ring is lapped. */
    pass->record = pass->newest.line > pass->cursor->line ? &pass->newest : NULL;
    if (pass->record) {
        take_turn(pass, pass->record);
        pass->cursor->cell = end_cell(pass);
        pass->cursor->line = pass->newest.line;
    }
}

void pass_set_out(struct pass *pass)
{
    struct cursor *cursor = pass->cursor;

    memcpy(pass->spans, cursor->holes, cursor->hole_count * sizeof *cursor->holes);
    pass->span = 0;
    pass->span_count = cursor->hole_count;
    cursor->hole_count = 0;
    if (pass->newest.line)
        pass->spans[pass->span_count++] = (struct span){
            .cell = cursor->cell,
            .cells = lesser((record_cell(&pass->newest) - cursor->cell) & CELL_MASK,
                            pass->view.side.cells),
            .line = cursor->line + 1,
            .end_line = pass->newest.line,
        };
    view_refresh(&pass->view);
    if (pass->span_count)
        enter_span(pass);
    pass_advance(pass);
}
