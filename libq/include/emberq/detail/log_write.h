/*
 * A wave's log record. One atomic in the writers' own memory, for each size of record, gives its
 * lanes their cells and their line numbers, and they store their words. Nobody waits, and only a
 * site's first use has a fence.
 */
#ifndef EMBERQ_DETAIL_LOG_WRITE_H
#define EMBERQ_DETAIL_LOG_WRITE_H

#include <emberq/atomic.h>
#include <emberq/detail/group.h>
#include <emberq/detail/layout.h>
#include <emberq/detail/log_format.h>
#include <emberq/detail/log_layout.h>

/* One copy serves all of a kernel's call sites. It must call nothing, or AMD needs scratch. */
#ifdef EMBERQ_GPU_PASS
#define EMBERQ_LOG_SHARED static __device__ __attribute__((noinline)) inline
#else
#define EMBERQ_LOG_SHARED EMBERQ_INLINE
#endif

struct emberq_log_site {
    emberq_u64 key;   /* a hash of the rest; even, and not 0 */
    const char *text; /* as in its entry */
    const char *format;
    emberq_u32 size; /* of the text */
    emberq_u32 line;
};

/* What a writer needs of a port. */
struct emberq_log_side {
    struct emberq_log_state *state;
    struct emberq_log_entry *table;
    emberq_u64 salt;
    emberq_u32 cells;
};

/* Text comes as its address. */
struct emberq_log_argument {
    emberq_u64 bits;
    enum emberq_log_kind kind;
};

EMBERQ_INLINE void emberq_log_store(emberq_u64 *word, emberq_u64 value)
{
    emberq_atomic_store(word, value, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
}

/* Up to 8 bytes, of which none past `size` is read. */
EMBERQ_INLINE emberq_u64 emberq_log_pack(const char *text, emberq_u32 size)
{
    emberq_u64 word = 0;

    EMBERQ_NO_UNROLL
    for (emberq_u32 left = size < 8 ? size : 8; left; left--)
        word = word << 8 | (unsigned char)text[left - 1];
    return word;
}

/* Call sites */

/* What the word holds once it has been offered `value`, which it takes only if it is 0. */
EMBERQ_INLINE emberq_u64 emberq_log_offer(emberq_u64 *word, emberq_u64 value)
{
    emberq_u64 found = emberq_atomic_load(word, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);

    if (!found)
        found = emberq_raw_update(EMBERQ_OP_CAS, word, value, 0, EMBERQ_RELAXED);
    return found ? found : value;
}

EMBERQ_INLINE void emberq_log_write_entry(struct emberq_log_entry *entry, emberq_u64 check,
                                          emberq_u64 epoch, const char *text, emberq_u64 about)
{
    emberq_u32 size = (emberq_u32)(about >> 32);

    emberq_log_store(&entry->epoch, epoch);
    emberq_log_store(&entry->about, about);
    check = emberq_cell_mix(emberq_cell_mix(check, epoch), about);
    EMBERQ_NO_UNROLL
    for (emberq_u32 at = 0; at < size; at += 8) {
        emberq_u64 word = emberq_log_pack(text + at, size - at);

        emberq_log_store(&entry->text[at / 8], word);
        check = emberq_cell_mix(check, word);
    }
    emberq_log_store(&entry->check, check);
}

/*
 * Finds a site its slot, or EMBERQ_LOG_SITES in a table that is full. Whoever finds the entry not
 * marked as written writes it too, since the wave that began may never go on.
 */
EMBERQ_INLINE emberq_u32 emberq_log_slot(const struct emberq_log_side *side, emberq_u64 key,
                                         const char *text, emberq_u64 about)
{
    emberq_u32 slot = (emberq_u32)key / 2 % EMBERQ_LOG_SITES;
    emberq_u64 mark;

    EMBERQ_NO_UNROLL
    while (((mark = emberq_log_offer(&side->state->marks[slot], key)) ^ key) > 1) {
        slot = (slot + 1) % EMBERQ_LOG_SITES;
        if (slot == (emberq_u32)key / 2 % EMBERQ_LOG_SITES)
            return EMBERQ_LOG_SITES;
    }
    if (mark == key) {
        emberq_log_write_entry(side->table + slot, side->salt ^ slot,
                               emberq_log_offer(&side->state->epoch, emberq_raw_clock() | 1), text,
                               about);
        emberq_atomic_store(&side->state->marks[slot], key | 1, EMBERQ_RELEASE, /* [site] */
                            EMBERQ_SCOPE_SYSTEM);
#ifdef EMBERQ_LOG_LANES_GO_ALONE
        /* A GPU's release is a fence already, and so covers this thread's own record. */
        emberq_atomic_fence(EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM); /* [site] */
#endif
    }
    return slot;
}

/* Text */

/*
 * The length to record for argument `index`, or -1 unless the format prints it as a string. It
 * reads no byte that printf would not. `previous` is the argument before, for a starred precision.
 */
EMBERQ_LOG_SHARED int emberq_log_measure(const char *format, int index, int previous,
                                         const char *text)
{
    struct emberq_log_conversion conversion = {0, 0, 0, 0, 0};
    int length = 0;

    EMBERQ_NO_UNROLL
    while (index >= 0 && *format) {
        if (*format++ != '%')
            continue;
        format = emberq_log_read_conversion(format, &conversion);
        index -= emberq_log_values_for(&conversion);
    }
    if (index != -1 || conversion.letter != 's' || conversion.bits != 32 || !text)
        return -1;

    emberq_u32 most =
        (emberq_u32)(conversion.precision == EMBERQ_LOG_STARRED ? previous : conversion.precision);

    most = most <= EMBERQ_LOG_MOST_TEXT ? most : EMBERQ_LOG_MOST_TEXT + 1;
    EMBERQ_NO_UNROLL
    while ((emberq_u32)length < most && text[length])
        length++;
    return length;
}

/* Records */

/* Where a lane's next word goes. With no text among the arguments, most of it folds away. */
struct emberq_log_pen {
    emberq_u64 *cell;
    emberq_u64 ticket;
    emberq_u64 check;
};

EMBERQ_INLINE void emberq_log_begin_cell(struct emberq_log_pen *pen,
                                         const struct emberq_log_side *side)
{
    pen->cell =
        (emberq_u64 *)(side->table + EMBERQ_LOG_SITES) +
        emberq_log_cell_word((emberq_u32)(pen->ticket >> EMBERQ_LOG_LINE_BITS), side->cells);
    emberq_log_store(pen->cell, pen->ticket);
}

/* `word` counts from the record's start. */
EMBERQ_INLINE void emberq_log_put(struct emberq_log_pen *pen, const struct emberq_log_side *side,
                                  emberq_u32 word, emberq_u64 value)
{
    emberq_u32 in_cell = (word - 1) % (EMBERQ_LOG_CELL_WORDS - 1) + 1;

    if (in_cell == 1) {
        pen->ticket += EMBERQ_LOG_TICKET(1, 0);
        emberq_log_begin_cell(pen, side);
    }
    emberq_log_store(pen->cell + in_cell * EMBERQ_LOG_TILE_CELLS, value);
    pen->check = emberq_cell_mix(pen->check, value);
}

/* From `word` on. */
EMBERQ_LOG_SHARED struct emberq_log_pen emberq_log_put_text(struct emberq_log_pen pen,
                                                            struct emberq_log_side side,
                                                            emberq_u32 word, const char *text,
                                                            int length)
{
    EMBERQ_NO_UNROLL
    for (; length > 0; length -= 8, text += 8)
        emberq_log_put(&pen, &side, word++, emberq_log_pack(text, (emberq_u32)length));
    return pen;
}

/*
 * libemberq's copy, for the CPU, has no wave operation. There a lane would stand aside for the
 * others, and they could crash or spin before it had written its line.
 */
#ifdef EMBERQ_LOG_LANES_GO_ALONE
#define emberq_log_lanes() 0

EMBERQ_INLINE emberq_u64 emberq_log_take_ticket(emberq_lanes lanes, struct emberq_log_state *state,
                                                emberq_u32 cells)
{
    (void)lanes;
    return emberq_raw_update(EMBERQ_OP_ADD, &state->ticket, EMBERQ_LOG_TICKET(cells, 1), 0,
                             EMBERQ_RELAXED) +
           1;
}
#else
#define emberq_log_lanes() (emberq_lanes) emberq_raw_active()

/* Only records of one size share a group, which saves a scan. The sum stays within the state. */
EMBERQ_INLINE emberq_u64 emberq_log_take_ticket(emberq_lanes lanes, struct emberq_log_state *state,
                                                emberq_u32 cells)
{
    struct emberq_group group = emberq_group_of(emberq_raw_match(lanes, (emberq_u64)state + cells));
    emberq_u32 rank = emberq_group_rank(&group);
    emberq_u64 last = 0;

    if (emberq_group_led_by_me(&group))
        last = emberq_raw_update(
            EMBERQ_OP_ADD, (void *)emberq_raw_per_lane((emberq_u64)&state->ticket),
            EMBERQ_LOG_TICKET(cells * (rank + 1), rank + 1), 0, EMBERQ_RELAXED);
    return emberq_group_hear(&group, last) + EMBERQ_LOG_TICKET(cells * rank, rank + 1);
}
#endif

/* In a grid of any shape. On the host, libemberq has worked it out. */
EMBERQ_INLINE emberq_u64 emberq_log_place(emberq_u64 on_host)
{
#ifdef EMBERQ_GPU_PASS
    emberq_u64 block = ((emberq_u64)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;

    (void)on_host;
    return EMBERQ_LOG_PLACE(block, emberq_raw_block_place().thread);
#else
    return on_host;
#endif
}

/* Writes a record up to its arguments, but for the check. */
EMBERQ_LOG_SHARED struct emberq_log_pen
emberq_log_begin(struct emberq_log_side side, emberq_u64 key, const char *text, emberq_u32 size,
                 emberq_u32 line, emberq_u32 kinds, emberq_u32 words, emberq_u64 place)
{
    emberq_lanes lanes = emberq_log_lanes();
    emberq_u32 slot = emberq_log_slot(&side, key, text, (emberq_u64)size << 32 | line);
    struct emberq_log_pen pen;

    pen.ticket = emberq_log_take_ticket(lanes, side.state, EMBERQ_LOG_CELLS(words));
    pen.check = emberq_cell_mix(side.salt, pen.ticket);
    emberq_log_begin_cell(&pen, &side);
    emberq_log_put(&pen, &side, EMBERQ_LOG_WORD_CLOCK, emberq_raw_clock());
    emberq_log_put(&pen, &side, EMBERQ_LOG_WORD_PLACE, emberq_log_place(place));
    emberq_log_put(&pen, &side, EMBERQ_LOG_WORD_ABOUT,
                   (emberq_u64)kinds << 32 | words << 16 | slot);
    return pen;
}

/* `lengths` is room for one number for each argument. */
EMBERQ_INLINE void emberq_log_write(const emberq_gpu *log, const struct emberq_log_site *site,
                                    const struct emberq_log_argument *arguments, int *lengths,
                                    emberq_u32 count, emberq_u64 place)
{
    struct emberq_log_side side = {(struct emberq_log_state *)log->state,
                                   (struct emberq_log_entry *)log->data, log->salt,
                                   (emberq_u32)log->size};
    emberq_u32 words = EMBERQ_LOG_WORD_ARGUMENTS + count;
    emberq_u32 kinds = 0;

    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < count; i++) {
        emberq_u32 kind = arguments[i].kind;

        lengths[i] = -1;
        if (kind == EMBERQ_LOG_TEXT) {
            lengths[i] =
                emberq_log_measure(site->format, (int)i, i ? (int)arguments[i - 1].bits : 0,
                                   (const char *)arguments[i].bits);
            kind = lengths[i] < 0 ? EMBERQ_LOG_INTEGER : EMBERQ_LOG_TEXT;
            words += (emberq_u32)(lengths[i] + 7) / 8;
        }
        kinds |= kind << 2 * i;
    }

    struct emberq_log_pen pen =
        emberq_log_begin(side, site->key, site->text, site->size, site->line, kinds, words, place);
    emberq_u64 *check = pen.cell + EMBERQ_LOG_WORD_CHECK * EMBERQ_LOG_TILE_CELLS;
    emberq_u32 word = EMBERQ_LOG_WORD_ARGUMENTS;

    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < count; i++)
        emberq_log_put(&pen, &side, word++,
                       lengths[i] < 0 ? arguments[i].bits : (emberq_u64)lengths[i]);

    /* Up to `count`, clang 15 would unroll this in part, and then the arrays need scratch. */
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_LOG_MOST_ARGUMENTS; i++)
        if (i < count && arguments[i].kind == EMBERQ_LOG_TEXT) {
            pen = emberq_log_put_text(pen, side, word, (const char *)arguments[i].bits, lengths[i]);
            word += (emberq_u32)(lengths[i] + 7) / 8;
        }
    emberq_log_store(check, pen.check);
}

#endif
