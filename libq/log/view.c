#include "log/view.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

void read_or_zero(int fd, void *to, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size) {
        ssize_t got = pread(fd, (char *)to + done, size - done, (off_t)(offset + done));

        if (got > 0)
            done += (size_t)got;
        else if (!got || errno != EINTR)
            break;
    }
    memset((char *)to + done, 0, size - done);
}

void view_fetch(struct view *view, uint32_t first)
{
    const struct side_place *side = &view->side;

    read_or_zero(side->fd, view->window, lesser(side->cells, WINDOW_CELLS) * LOG_CELL_BYTES,
                 side->offset + EMBERQ_LOG_TABLE_BYTES + first * LOG_CELL_BYTES);
    view->first = first;
}

bool view_record(struct view *view, uint32_t cell, struct log_record *record)
{
    const uint64_t *from = view_cell(view, cell);
    uint64_t *words = record->words;

    for (size_t i = 0; i < EMBERQ_LOG_WORD_ARGUMENTS; i++)
        words[i] = from[i * EMBERQ_LOG_TILE_CELLS];

    uint32_t count = record_words(record);
    uint64_t check = emberq_cell_mix(view->side.salt, words[EMBERQ_LOG_WORD_TICKET]);

    if (count < EMBERQ_LOG_WORD_ARGUMENTS || count > LOG_RECORD_WORDS ||
        record_cells(record) > view->side.cells ||
        (record_cell(record) ^ cell) & (view->side.cells - 1))
        return false;
    for (size_t i = EMBERQ_LOG_WORD_CLOCK, in_cell = i; i < count; i++, in_cell++) {
        if (in_cell == EMBERQ_LOG_CELL_WORDS) {
            from = view_cell(view, ++cell);
            in_cell = 1;
        }
        words[i] = from[in_cell * EMBERQ_LOG_TILE_CELLS];
        check = emberq_cell_mix(check, words[i]);
    }
    return check == words[EMBERQ_LOG_WORD_CHECK];
}

bool side_entry(const struct side_place *side, uint32_t slot, struct emberq_log_entry *entry)
{
    if (slot >= EMBERQ_LOG_SITES)
        return false;
    read_or_zero(side->fd, entry, sizeof *entry, side->offset + slot * sizeof *entry);

    uint64_t size = entry->about >> 32;
    uint64_t check =
        emberq_cell_mix(emberq_cell_mix(side->salt ^ slot, entry->epoch), entry->about);

    if (!size || size > sizeof entry->text)
        return false;
    for (uint64_t at = 0; at < size; at += 8)
        check = emberq_cell_mix(check, entry->text[at / 8]);
    return check == entry->check;
}
