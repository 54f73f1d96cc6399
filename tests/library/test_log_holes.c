/* What readers make of lines that come late or never, and of tickets that wrap. */
#include "library/slow_writer.h"

#include "log/cursor.h"
#include "support/daemon.h"

#define SMALL 64U
#define LARGE (16 * WINDOW_CELLS)

static emberq_port *port;
static emberq_gpu side;
static emberq_log_reader *follower;

static int close_log(void **state)
{
    (void)state;
    emberq_log_reader_close(follower);
    emberq_port_close(port);
    follower = NULL;
    port = NULL;
    return 0;
}

static void open_log(uint32_t cells)
{
    close_log(NULL);
    port = log_fresh(LOG, cells);
    side = emberq_port_gpu(port);
    follower = log_reader(LOG, 1);
}

static const char *lines(uint64_t missed, uint64_t first, uint64_t last)
{
    static struct story story;

    story.size = 0;
    if (missed)
        story_add(&story, "missed %lu|", missed);
    for (; first <= last; first++)
        story_add(&story, "%lu|", first);
    return story.text;
}

static void a_late_line_is_shown_once_its_last_store_is_in(void **state)
{
    const char *text = " has more than one cell";
    struct draft late;

    (void)state;
    open_log(SMALL);
    draft_line(&late, side, 1, 1, text);
    write_lines(side, 2, 2, 3);
    assert_round(follower, "2|3|");
    for (; late.landed < late.count; draft_land(&late, 1)) {
        assert_round(follower, "");
        assert_kept("missed 1|2|3|");
    }
    assert_round(follower, "1 has more than one cell|");
    assert_round(follower, "");
    assert_kept("1 has more than one cell|2|3|");
}

static void a_line_that_its_thread_s_next_has_overtaken_is_missed(void **state)
{
    struct draft late[2];

    (void)state;
    open_log(SMALL);
    draft_line(&late[0], side, 1, 1, "");
    draft_line(&late[1], side, 2, 2, "");
    write_lines(side, 1, 3, 3);
    assert_round(follower, "3|");
    draft_finish(&late[0]);
    draft_finish(&late[1]);
    assert_round(follower, "missed 1|2|");
}

static void a_hole_is_given_up_when_it_is_lapped_or_its_run_ends(void **state)
{
    struct draft never;

    (void)state;
    open_log(SMALL);
    draft_line(&never, side, 1, 1, "");
    write_lines(side, 2, 2, SMALL);
    assert_round(follower, lines(0, 2, SMALL));
    write_lines(side, 2, 65, 65);
    assert_round(follower, "missed 1|65|");
    draft_line(&never, side, 1, 66, "");
    write_lines(side, 2, 67, 67);
    assert_round(follower, "67|");
    emberq_port_finish(port);
    assert_round(follower, "missed 1|ended|");
}

static void a_writer_that_wakes_a_lap_late_spoils_only_what_it_overwrites(void **state)
{
    struct draft late;

    (void)state;
    open_log(SMALL);
    draft_line(&late, side, 1, 1, "");
    write_lines(side, 2, 2, SMALL - 1);
    assert_round(follower, lines(0, 2, SMALL - 1));
    write_lines(side, 2, 64, 66);
    draft_finish(&late);
    assert_round(follower, "missed 1|64|66|");
    emberq_port_finish(port);
    assert_round(follower, "missed 1|ended|");
}

static void holes_past_a_reader_s_limit_are_missed(void **state)
{
    struct draft never;

    (void)state;
    open_log(LARGE);
    for (uint32_t hole = 0; hole <= MOST_HOLES; hole++) {
        draft_line(&never, side, 1, 0, "");
        write_lines(side, 2, hole, hole);
        assert_round(follower, lines(hole == MOST_HOLES, hole, hole));
    }
}

static void a_line_behind_a_hole_of_several_windows_is_found(void **state)
{
    static struct draft late[5 * WINDOW_CELLS];
    const uint32_t count = sizeof late / sizeof *late;
    const char *story = "";

    (void)state;
    open_log(LARGE);
    write_lines(side, 0, 0, 0);
    assert_round(follower, "0|");
    for (uint32_t i = 0; i < count; i++)
        draft_line(&late[i], side, 1, 1 + i, "");
    write_lines(side, 2, 9999, 9999);
    assert_kept("0|missed 1280|9999|");
    for (uint32_t round = 0; round < LARGE / WINDOW_CELLS && !*story; round++)
        story = story_of(follower, -EAGAIN);
    assert_string_equal(story, "9999|");
    for (uint32_t i = 0; i < count; i++)
        draft_finish(&late[i]);
    assert_round(follower, lines(0, 1, count));
}

static void a_run_s_last_round_searches_the_whole_ring(void **state)
{
    (void)state;
    open_log(LARGE);
    assert_round(follower, "");
    state_of(side)->ticket = EMBERQ_LOG_TICKET(3000, 3000);
    write_lines(side, 0, 1, 1);
    emberq_port_finish(port);
    assert_round(follower, "missed 3000|1|ended|");
}

/* A late line lies across the wrap, in turn at each place near it. */
static void cross_wrap(uint64_t cell, uint64_t line)
{
    for (uint64_t before = 0; before < 4; before++) {
        struct draft late;

        open_log(SMALL);
        state_of(side)->ticket = EMBERQ_LOG_TICKET(cell - SMALL - before, line - SMALL - before);
        write_lines(side, 0, 1, SMALL - 1);
        assert_kept(lines(line - SMALL - before, 1, SMALL - 1));
        story_of(follower, -EAGAIN);
        draft_line(&late, side, 1, 0, " takes two cells");
        write_lines(side, 0, 1, 5);
        assert_round(follower, "1|2|3|4|5|");
        draft_finish(&late);
        assert_round(follower, "0 takes two cells|");
        write_lines(side, 0, 1, 3 * SMALL);
        assert_round(follower, lines(2 * SMALL, 2 * SMALL + 1, 3 * SMALL));
    }
}

static void a_follower_crosses_the_wrap_of_the_cells(void **state)
{
    (void)state;
    cross_wrap(0, 1U << 24);
}

static void a_follower_crosses_the_wrap_of_the_lines(void **state)
{
    (void)state;
    cross_wrap(1000, 1ULL << EMBERQ_LOG_LINE_BITS);
}

/* Fewer lines than the ring has cells, but so long that the cells' count has come round again. */
static void a_wrap_of_the_cells_does_not_hide_a_lap(void **state)
{
    (void)state;
    open_log(1 << 18);
    state_of(side)->ticket = EMBERQ_LOG_TICKET((1 << 24) - 100, 230000);
    write_lines(side, 0, 1, 150);
    assert_kept(lines(230000, 1, 150));
}

#define log_test(function) cmocka_unit_test_teardown(function, close_log)

int main(void)
{
    const struct CMUnitTest tests[] = {
        log_test(a_late_line_is_shown_once_its_last_store_is_in),
        log_test(a_line_that_its_thread_s_next_has_overtaken_is_missed),
        log_test(a_hole_is_given_up_when_it_is_lapped_or_its_run_ends),
        log_test(a_writer_that_wakes_a_lap_late_spoils_only_what_it_overwrites),
        log_test(holes_past_a_reader_s_limit_are_missed),
        log_test(a_line_behind_a_hole_of_several_windows_is_found),
        log_test(a_run_s_last_round_searches_the_whole_ring),
        log_test(a_follower_crosses_the_wrap_of_the_cells),
        log_test(a_follower_crosses_the_wrap_of_the_lines),
        log_test(a_wrap_of_the_cells_does_not_hide_a_lap),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
