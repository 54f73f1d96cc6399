/*
 * Writers lap the readers, and are paused at any store for whole laps. They move between any two of
 * a reader's copies, and their stores overtake each other. All in one thread, so a seed repeats.
 */
#include "library/slow_writer.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "log/view.h"
#include "support/daemon.h"
#include "support/dice.h"

#define THREADS 6U
#define FOLLOWERS 3U
#define IN_FLIGHT 3U /* lines of one thread */
#define ACTS 60U
#define MOST_LINES 30000U

#define expect(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %u, line %d: %s", seed, __LINE__, #condition);                          \
    } while (0)

struct line {
    uint32_t thread;
    uint32_t cell;
    uint32_t end_cell;
    struct draft draft;
};

struct writer {
    uint32_t lines[IN_FLIGHT]; /* 0 for none */
    uint32_t wakes_at;         /* a cell */
};

struct audit {
    emberq_log_reader *reader;
    uint64_t told; /* lines shown or missed */
    uint64_t newest;
    uint64_t last_of[THREADS + 1];
    bool was_shown[MOST_LINES];
};

static emberq_gpu side;
static struct line lines[MOST_LINES];
static uint32_t written;
static struct writer writers[THREADS];
static bool is_busy;
static struct audit followers[FOLLOWERS], passer_by;

/* Writers */

static const char *text_for(uint64_t number)
{
    static char text[200];
    size_t size = number % 3 ? 0 : number * 2654435761U % sizeof text;

    for (size_t i = 0; i < size; i++)
        text[i] = (char)('a' + (number + i * i) % 26);
    text[size] = '\0';
    return text;
}

static uint32_t next_cell(void)
{
    return state_of(side)->ticket >> EMBERQ_LOG_LINE_BITS;
}

/* 0 once there have been enough. */
static uint32_t begin_line(uint32_t thread)
{
    if (written + 1 == MOST_LINES)
        return 0;

    struct line *line = &lines[++written];
    struct store *stores = line->draft.stores;

    line->thread = thread;
    line->cell = next_cell();
    draft_line(&line->draft, side, thread, written, text_for(written));
    line->end_cell = next_cell();
    for (uint32_t left = below(2) ? line->draft.count : 0; left; left--) {
        size_t other = below(left);
        struct store store = stores[other];

        stores[other] = stores[left - 1];
        stores[left - 1] = store;
    }
    return written;
}

static void step_writer(void)
{
    uint32_t thread = below(THREADS);
    struct writer *writer = &writers[thread];
    uint32_t *number = &writer->lines[below(thread % 2 ? IN_FLIGHT : 1)];

    if (next_cell() < writer->wakes_at || (!*number && !(*number = begin_line(thread))))
        return;

    struct draft *draft = &lines[*number].draft;

    draft_land(draft, below(2) ? MOST_STORES : below(8));
    if (draft->landed == draft->count)
        *number = 0;
    else if (thread && !below(side.size / 2))
        writer->wakes_at = next_cell() + below(3 * side.size);
}

static void step_writers(size_t steps)
{
    while (steps--)
        step_writer();
}

/* As a grid's worth of threads that take their tickets and are then put aside. */
static void leave_wide_hole(void)
{
    for (uint32_t end = next_cell() + 3 * WINDOW_CELLS; next_cell() < end && begin_line(THREADS);)
        continue;
}

static void fill_wide_holes(void)
{
    for (uint32_t number = 1; number <= written; number++)
        if (lines[number].thread == THREADS)
            draft_finish(&lines[number].draft);
}

/* The readers get this one. */
ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    if (is_busy && !below(4))
        step_writers(below(below(40) ? 10 : side.size));
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

/* What the ring holds */

/* The tickets of its further cells are no part of what it says. */
static bool survives(const struct line *line)
{
    for (uint32_t i = 0; i < line->draft.count; i++) {
        struct store store = line->draft.stores[i];
        bool is_ticket =
            (store.word - drafting_ring) / EMBERQ_LOG_TILE_CELLS % EMBERQ_LOG_CELL_WORDS == 0;

        if (*store.word != store.value &&
            (!is_ticket || store.value >> EMBERQ_LOG_LINE_BITS == line->cell))
            return false;
    }
    return true;
}

static uint32_t newest_survivor(void)
{
    uint32_t number = written;

    while (number && !survives(&lines[number]))
        number--;
    return number;
}

/* Readers */

static void audit_line(struct audit *audit, const emberq_log_record *record)
{
    char *text;
    uint64_t number = strtoul(record->text, &text, 10);

    expect(number >= 1 && number <= written && strcmp(text, text_for(number)) == 0);
    expect(record->block == 0 && record->thread == lines[number].thread);
    expect(number > audit->last_of[record->thread]);
    audit->last_of[record->thread] = number;
    audit->was_shown[number] = true;
    audit->newest = number > audit->newest ? number : audit->newest;
    audit->told++;
}

/* False at the end of a round. */
static bool audit_next(struct audit *audit)
{
    const emberq_log_record *record;
    int result = emberq_log_read(audit->reader, &record, 0);

    if (result) {
        expect(result == (audit == &passer_by ? -EPIPE : -EAGAIN));
        expect(audit->told <= audit->newest);
        return false;
    }
    if (record->event == EMBERQ_LOG_LINE)
        audit_line(audit, record);
    audit->told += record->missed;
    return true;
}

static void audit_open(struct audit *audit)
{
    memset(audit, 0, sizeof *audit);
    audit->reader = log_reader(LOG, audit != &passer_by);
}

static void audit_close(struct audit *audit)
{
    while (audit_next(audit))
        continue;
    expect(audit->told == audit->newest);
    emberq_log_reader_close(audit->reader);
}

static void read_busy_ring(void)
{
    audit_open(&passer_by);
    audit_close(&passer_by);
}

static void read_quiet_ring(void)
{
    uint32_t newest = newest_survivor();

    is_busy = false;
    read_busy_ring();
    expect(passer_by.newest == newest);

    /* One that was finished over a lap late may be shown or not. */
    for (uint32_t number = 1; number <= newest; number++)
        if (passer_by.was_shown[number] || lines[newest].end_cell - lines[number].cell <= side.size)
            expect(passer_by.was_shown[number] == survives(&lines[number]));
}

static void act(void)
{
    size_t choice = below(20);

    is_busy = true;
    step_writers(below(below(8) ? side.size / 4 : 2 * side.size));
    if (choice == 0)
        read_quiet_ring();
    else if (choice == 1)
        read_busy_ring();
    else if (choice == 2 && side.size > 4 * WINDOW_CELLS)
        leave_wide_hole();
    else if (choice == 3)
        fill_wide_holes();

    /* The first keeps up, and the others stop anywhere. */
    while (audit_next(&followers[0]))
        continue;
    for (uint32_t i = 1; i < FOLLOWERS; i++)
        for (size_t left = below(side.size / i / i / 4); left && audit_next(&followers[i]); left--)
            continue;
}

static void run_seed(void)
{
    emberq_port *port = log_fresh(LOG, (uint32_t[]){64, 128, 512, 2048}[seed % 4]);

    side = emberq_port_gpu(port);
    written = 0;
    memset(writers, 0, sizeof writers);
    for (uint32_t i = 0; i < FOLLOWERS; i++)
        audit_open(&followers[i]);
    for (uint32_t i = 0; i < ACTS; i++)
        act();
    expect(next_cell() > 2 * side.size);
    read_quiet_ring();
    emberq_port_finish(port);
    for (struct audit *audit = followers; audit < followers + FOLLOWERS; audit++) {
        while (audit_next(audit))
            continue;
        audit_close(audit);
        expect(audit->newest >= newest_survivor());
    }
    emberq_port_close(port);
}

static void every_line_is_shown_whole_and_in_order_or_else_counted(void **state)
{
    (void)state;
    for_each_seed(16, run_seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_line_is_shown_whole_and_in_order_or_else_counted)};

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
