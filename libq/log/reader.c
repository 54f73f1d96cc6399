#include "log/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/wire.h"
#include "log/cursor.h"
#include "log/line.h"

#define MOST_RUNS (EMBERQ_REGIONS - EMBERQ_RINGS)
#define MOST_SURVEYS 3

struct followed {
    struct run_entry entry;
    uint32_t index;
    char command[RUN_COMMAND_BYTES + 1];
    bool is_done;
    uint64_t lines; /* given, or told of as missed */
    struct cursor cursors[SIDES];
};

struct emberq_log_reader {
    int fd;
    bool follows;
    int end;             /* what the present round ends with; 0 between rounds */
    uint64_t runs;       /* that the log has had */
    uint64_t gone_lines; /* of runs that were dropped, those given or told of */
    uint64_t dropped_lines;
    bool has_closed_books; /* after the last round */

    struct followed *followed[MOST_RUNS]; /* by their place in the table */
    struct followed *due[MOST_RUNS];      /* in this round, the oldest last */
    uint32_t due_count;
    struct followed *current;
    struct pass passes[SIDES];
    struct pass *given; /* whose record the caller has */

    struct line_maker maker;
    emberq_log_record record;
};

emberq_log_reader *log_reader_new(int fd, bool follows)
{
    emberq_log_reader *reader = calloc(1, sizeof *reader);

    if (reader) {
        reader->fd = fd;
        reader->follows = follows;
    }
    return reader;
}

static void forget_run(emberq_log_reader *reader, struct followed **run)
{
    if (!*run)
        return;
    reader->gone_lines += (*run)->lines;
    for (enum side side = 0; side < SIDES; side++)
        cursor_free(&(*run)->cursors[side]);
    free(*run);
    *run = NULL;
}

void log_reader_free(emberq_log_reader *reader)
{
    for (uint32_t i = 0; i < MOST_RUNS; i++)
        forget_run(reader, &reader->followed[i]);
    close(reader->fd);
    free(reader);
}

/* The table */

/* Two copies that agree are of one moment, whatever the order of a copy's loads. */
static void read_steadily(const emberq_log_reader *reader, void *to, void *again, size_t size,
                          size_t offset)
{
    int tries = 100;

    read_or_zero(reader->fd, to, size, offset);
    do {
        memcpy(again, to, size);
        fence_acquire(); /* [recheck] */
        read_or_zero(reader->fd, to, size, offset);
    } while (memcmp(to, again, size) != 0 && --tries);
    fence_acquire(); /* [recheck] */
}

#define READ_WORD(reader, to, field)                                                               \
    read_steadily(reader, to, &(uint64_t){0}, sizeof *(to), offsetof(struct emberq_shared, field))

static bool holds_run(const struct run_entry *entry)
{
    return region_phase(entry->state) != EMBERQ_REGION_FREE && log_size_is_valid(entry->size);
}

static bool was_dropped(const struct followed *run, const struct run_entry *now)
{
    return !holds_run(now) || run->entry.salt != now->salt;
}

static void read_entries(const emberq_log_reader *reader, struct run_entry *entries, uint32_t first,
                         uint32_t count)
{
    struct run_entry again[MOST_RUNS];

    read_steadily(reader, entries, again, count * sizeof *entries,
                  offsetof(struct emberq_shared, regions[EMBERQ_RINGS]) + first * sizeof *entries);
}

/* Forgets the runs that are gone, and returns how many entries there are. See run_drop(). */
static uint32_t read_table(emberq_log_reader *reader, struct run_entry *entries)
{
    uint32_t used;

    READ_WORD(reader, &reader->dropped_lines, dropped_lines);
    READ_WORD(reader, &used, regions_used);
    used = used > EMBERQ_RINGS ? lesser(used - EMBERQ_RINGS, MOST_RUNS) : 0;
    read_entries(reader, entries, 0, used);
    READ_WORD(reader, &reader->runs, runs);
    for (uint32_t i = 0; i < used; i++)
        if (reader->followed[i] && was_dropped(reader->followed[i], &entries[i]))
            forget_run(reader, &reader->followed[i]);
    return used;
}

static int follow_entry(emberq_log_reader *reader, uint32_t index, const struct run_entry *entry)
{
    struct followed **run = &reader->followed[index];

    if (!*run && holds_run(entry) &&
        extent_exists(reader->fd, entry->offset, run_length(entry->size))) {
        *run = calloc(1, sizeof **run);
        if (!*run)
            return -ENOMEM;
        (*run)->entry = *entry;
        (*run)->index = index;
        memcpy((*run)->command, entry->command, sizeof entry->command);
        text_make_printable((*run)->command);
    }
    if (*run && !(*run)->is_done) {
        (*run)->entry.state = entry->state;
        reader->due[reader->due_count++] = *run;
    }
    return 0;
}

static int compare_ages(const void *one, const void *other)
{
    uint64_t first = (*(struct followed *const *)one)->entry.serial;
    uint64_t second = (*(struct followed *const *)other)->entry.serial;

    return (first < second) - (first > second);
}

/* -EAGAIN while it has none. Its file may have been removed with no daemon to say so. */
static int find_fate(const emberq_log_reader *reader)
{
    struct stat status;
    uint32_t fate;

    READ_WORD(reader, &fate, fate);
    if (fate == EIDRM || (fstat(reader->fd, &status) == 0 && !status.st_nlink))
        return -EIDRM;
    return fate ? -EBADMSG : -EAGAIN;
}

/* The fate first, so that a last round has all that was written before it. */
static void begin_round(emberq_log_reader *reader)
{
    struct run_entry entries[MOST_RUNS];

    reader->end = reader->follows ? find_fate(reader) : -EPIPE;
    for (uint32_t i = 0, used = read_table(reader, entries); i < used; i++)
        if (follow_entry(reader, i, &entries[i]) < 0)
            reader->end = -ENOMEM;
    qsort(reader->due, reader->due_count, sizeof(struct followed *), compare_ages);
}

/* One run */

static bool has_ended(const struct followed *run)
{
    return region_phase(run->entry.state) != EMBERQ_REGION_OPEN;
}

/* The two surveys should be of one moment, or a line could come before one that has led to it. */
static void begin_run(emberq_log_reader *reader, struct followed *run)
{
    const struct run_entry *entry = &run->entry;
    struct pass *passes = reader->passes;

    for (enum side side = 0; side < SIDES; side++)
        pass_begin(&passes[side], &run->cursors[side],
                   (struct side_place){reader->fd, entry->offset + side * side_length(entry->size),
                                       side_salt(entry->salt, side), entry->size / LOG_CELL_BYTES},
                   side, has_ended(run) || reader->end != -EAGAIN);
    pass_survey(&passes[SIDE_HOST]);
    for (int left = MOST_SURVEYS; left--;) {
        bool has_news = pass_survey(&passes[SIDE_KERNELS]);

        if (!has_news || !pass_survey(&passes[SIDE_HOST]))
            break;
    }
    for (enum side side = 0; side < SIDES; side++)
        pass_set_out(&passes[side]);
    reader->current = run;
}

static emberq_log_record *announce(emberq_log_reader *reader, uint32_t event, uint64_t missed)
{
    const struct followed *run = reader->current;

    reader->record = (emberq_log_record){
        .event = event,
        .pid = run ? (int32_t)run->entry.pid : 0,
        .run = run ? run->entry.serial : 0,
        .runs = reader->runs,
        .command = run ? run->command : "",
        .missed = missed,
        .file = "",
        .text = "",
    };
    return &reader->record;
}

/* A host thread's line comes after the kernels' lines that it could see, and before the rest. */
static struct pass *choose_pass(emberq_log_reader *reader)
{
    struct pass *kernels = &reader->passes[SIDE_KERNELS];
    struct pass *host = &reader->passes[SIDE_HOST];

    if (kernels->record && host->record)
        return lines_between(record_block(host->record), (uint64_t)kernels->record->line) < 0
                   ? host
                   : kernels;
    if (kernels->record || host->record)
        return kernels->record ? kernels : host;
    return kernels->missed ? kernels : host;
}

static bool is_gone(const emberq_log_reader *reader, const struct followed *run)
{
    struct run_entry now;

    read_entries(reader, &now, run->index, 1);
    return was_dropped(run, &now);
}

/* False at the end of the run's passes, or if its sites have gone with it. */
static bool read_run(emberq_log_reader *reader)
{
    if (reader->given)
        pass_advance(reader->given);
    reader->given = NULL;

    struct pass *pass = choose_pass(reader);

    if (pass->missed) {
        reader->current->lines += announce(reader, EMBERQ_LOG_MISSED, pass->missed)->missed;
        pass->missed = 0;
        return true;
    }
    if (!pass->record)
        return false;
    if (!line_make(&reader->maker, &pass->view.side, pass->record,
                   announce(reader, EMBERQ_LOG_LINE, 0)) &&
        is_gone(reader, reader->current))
        return false;
    if (pass->side == SIDE_HOST)
        reader->record.block = -1;
    reader->current->lines++;
    reader->given = pass;
    return true;
}

/* True if it has ended for good, which is a record too. */
static bool leave_run(emberq_log_reader *reader)
{
    struct followed *run = reader->current;
    bool was_closed = region_phase(run->entry.state) == EMBERQ_REGION_CLOSED;

    run->is_done = has_ended(run);
    if (run->is_done)
        announce(reader, was_closed ? EMBERQ_LOG_ENDED : EMBERQ_LOG_DIED, 0);
    reader->current = NULL;
    return run->is_done;
}

static bool tell_of_dropped_lines(emberq_log_reader *reader)
{
    if (reader->dropped_lines <= reader->gone_lines)
        return false;
    announce(reader, EMBERQ_LOG_MISSED, reader->dropped_lines - reader->gone_lines);
    reader->gone_lines = reader->dropped_lines;
    return true;
}

/* The lines of a run that is dropped during a round are told of by the next, or after the last. */
static bool read_round(emberq_log_reader *reader)
{
    struct run_entry entries[MOST_RUNS];

    if (tell_of_dropped_lines(reader))
        return true;
    while (reader->current || reader->due_count) {
        if (!reader->current)
            begin_run(reader, reader->due[--reader->due_count]);
        if (read_run(reader) || leave_run(reader))
            return true;
    }
    if (reader->end == -EAGAIN || reader->has_closed_books)
        return false;
    reader->has_closed_books = true;
    read_table(reader, entries);
    return tell_of_dropped_lines(reader);
}

int log_reader_next(emberq_log_reader *reader, const emberq_log_record **record)
{
    if (!reader->end)
        begin_round(reader);
    *record = read_round(reader) ? &reader->record : NULL;

    int result = *record ? 0 : reader->end;

    if (result == -EAGAIN)
        reader->end = 0;
    return result;
}
