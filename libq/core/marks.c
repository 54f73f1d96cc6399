#include "core/marks.h"

#include <stdlib.h>

bool marks_init(struct marks *marks, const struct filler *filler)
{
    *marks = (struct marks){
        .filler = filler,
        .words = (const uint64_t *)(filler->tray->entries + filler->slots),
        .oldest = filler->next_ticket,
        .late = calloc(filler->slots, sizeof *marks->late),
    };
    return marks->late;
}

void marks_free(struct marks *marks)
{
    free(marks->late);
}

/* Returns 1 if the mark settles the ticket, and else puts the ticket at the late list's end. */
static uint32_t sort_out(struct marks *marks, uint64_t ticket, uint64_t mark, uint64_t *found)
{
    if (mark == MARK_NONE || mark == EMBERQ_MARK_TAKEN) {
        if (GUARD(late_ticket_is_kept))
            marks->late[filler_slot(marks->filler, marks->late_first + marks->late_count++)] =
                ticket;
        return 0;
    }
    *found = ticket << 2 | mark;
    return 1;
}

static uint32_t collect_late(struct marks *marks, uint64_t *found, uint32_t capacity,
                             uint32_t effort)
{
    uint32_t round = marks->late_count;
    uint32_t count = 0;

    for (uint32_t tried = 0; tried < round && tried - count < effort && count < capacity; tried++) {
        uint64_t ticket = marks->late[filler_slot(marks->filler, marks->late_first++)];

        marks->late_count--;
        count += sort_out(marks, ticket, marks_read(marks, ticket), &found[count]);
    }
    return count;
}

/* Whether a mark behind `oldest` turns up. The search starts over after the newest ticket. */
static bool search_behind(struct marks *marks, uint32_t effort)
{
    const uint64_t *words = marks->words;
    const uint32_t mask = marks->filler->slots - 1;
    const uint64_t first = marks->oldest + marks->search + 1;
    const uint64_t left = marks->filler->next_ticket - first;
    const uint64_t count = left < effort ? left : effort;
    uint64_t tried = 0;

    while (tried < count && load_relaxed(&words[(first + tried) & mask]) >> 2 != first + tried)
        tried++;
    marks->reads += tried + (tried < count);
    marks->search = tried == left ? 0 : marks->search + tried;
    if (tried < count)
        marks->drawn = first + tried;
    return tried < count;
}

uint32_t marks_collect(struct marks *marks, uint64_t *found, uint32_t capacity, uint32_t effort)
{
    uint32_t count = collect_late(marks, found, capacity, effort);

    for (; count < capacity && marks->oldest != marks->filler->next_ticket; marks->oldest++) {
        uint64_t ticket = marks->oldest;

        if (filler_has(marks->filler, ticket)) {
            uint64_t mark = marks_read(marks, ticket);

            if (mark == MARK_NONE && ticket >= marks->drawn &&
                !(GUARD(search_passes_unmarked_ticket) && search_behind(marks, effort)))
                break;
            count += sort_out(marks, ticket, mark, &found[count]);
        }
        marks->search = 0;
    }
    return count;
}
