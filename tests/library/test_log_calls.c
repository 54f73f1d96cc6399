/* The results of the calls for logs, a log's runs, and a run's table of sites. */
#include <sys/wait.h>
#include <unistd.h>

#include "library/checks.h"
#include "support/story.h"

#define CELLS 2048U

static emberq_port *port;
static emberq_gpu side;
static emberq_log_reader *follower;
static const emberq_log_record *record;

static int open_log(void **state)
{
    (void)state;
    port = log_fresh(LOG, CELLS);
    side = emberq_port_gpu(port);
    follower = log_reader(LOG, 1);
    return 0;
}

static int close_log(void **state)
{
    (void)state;
    emberq_log_reader_close(follower);
    emberq_port_close(port);
    return 0;
}

static void assert_reads(emberq_log_reader *reader, const char *text)
{
    assert_int_equal(emberq_log_read(reader, &record, PATIENCE), 0);
    assert_string_equal(record->text, text);
}

/* Results */

static void a_reader_that_does_not_follow_ends_with_what_the_log_had(void **state)
{
    emberq_log_reader *reader = log_reader(LOG, 0);

    (void)state;
    EMBERQ_LOG(side, "one");
    assert_reads(reader, "one");
    EMBERQ_LOG(side, "two");
    for (int i = 0; i < 2; i++)
        assert_fails(emberq_log_read(reader, &record, -1), EPIPE, "has been read");
    emberq_log_reader_close(reader);
}

static void a_follower_hears_of_each_round_s_end_unless_it_waits(void **state)
{
    (void)state;
    EMBERQ_LOG(side, "one");
    assert_reads(follower, "one");
    EMBERQ_LOG(side, "two");
    assert_fails(emberq_log_read(follower, &record, 0), EAGAIN, "nothing new");
    assert_reads(follower, "two");
    EMBERQ_LOG(side, "three");
    assert_reads(follower, "three");
    assert_fails(emberq_log_read(follower, &record, BRIEFLY), ETIMEDOUT, "nothing new");
}

static void a_follower_gets_a_deleted_log_s_last_lines_first(void **state)
{
    (void)state;
    EMBERQ_LOG(side, "one");
    assert_int_equal(emberq_delete(LOG, NULL), 0);
    assert_string_equal(story_of(follower, -EIDRM), "one|");
    assert_fails(emberq_log_read(follower, &record, -1), EIDRM, "deleted");
}

static void null_is_refused(void **state)
{
    (void)state;
    assert_fails(emberq_log_reader_open(NULL, LOG, 0, NULL), EINVAL, "needs a place");
    assert_fails(emberq_log_read(NULL, &record, 0), EINVAL, "needs a reader");
    assert_fails(emberq_log_read(follower, NULL, 0), EINVAL, "place for the record");
    assert_fails(emberq_log_open(NULL, LOG, NULL), EINVAL, "needs a place");
    emberq_log_reader_close(NULL);
}

static void a_path_is_no_name(void **state)
{
    emberq_port *other;

    (void)state;
    assert_fails(emberq_log_open(&other, "/tmp/out.log", NULL), EINVAL, "not a file");
}

static void logs_and_queues_are_not_taken_for_each_other(void **state)
{
    emberq_log_reader *reader;
    emberq_port *other;
    emberq *queue;

    (void)state;
    emberq_close(open_fresh(RING, 1));
    assert_fails(emberq_log_reader_open(&reader, NAME, 0, NULL), EPROTOTYPE, "not a log");
    assert_fails(emberq_log_open(&other, NAME, NULL), EPROTOTYPE, "not a log");
    assert_fails(emberq_open(&queue, LOG, NULL), EPROTOTYPE, "emberq log");
    assert_fails(emberq_port_open(&other, LOG, EMBERQ_PUSH, NULL), EPROTOTYPE, "emberq log");
    assert_fails(emberq_port_seal(port), EINVAL, "no stream");
    assert_true(!reader && !other && !queue);
}

/* Runs */

static void a_finished_port_takes_no_more_lines(void **state)
{
    (void)state;
    EMBERQ_LOG(side, "one");
    emberq_port_finish(port);
    EMBERQ_LOG(side, "two");
    assert_kept("one|ended|");
    assert_round(follower, "one|ended|");
    assert_round(follower, "");
}

static void a_fork_s_child_writes_only_through_a_port_of_its_own(void **state)
{
    int status;

    (void)state;
    EMBERQ_LOG(side, "parent");

    pid_t child = fork();

    if (child == 0) {
        EMBERQ_LOG(side, "lost");
        emberq_port_close(port);
        if (emberq_log_open(&port, LOG, NULL) == 0)
            EMBERQ_LOG(emberq_port_gpu(port), "child");
        emberq_port_close(port);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_kept("parent|child|ended|");
    assert_reads(follower, "parent");
    assert_true(record->run == 1 && record->runs == 2 && record->pid == getpid());
    assert_reads(follower, "child");
    assert_true(record->run == 2 && record->pid == child && record->thread == (uint32_t)child);
}

static void write_run(int first, int last)
{
    emberq_port *own = log_port(LOG);

    for (; first <= last; first++)
        EMBERQ_LOG(emberq_port_gpu(own), "%d", first);
    emberq_port_close(own);
}

static void only_unseen_lines_of_dropped_runs_are_missed(void **state)
{
    (void)state;
    write_run(1, 2);
    assert_round(follower, "1|2|ended|");
    EMBERQ_LOG(side, "open");
    write_run(3, 5);
    assert_int_equal(emberq_purge(LOG, NULL, NULL), 0);
    write_run(6, 6);
    assert_round(follower, "dropped 3|open|6|ended|");
    assert_kept("dropped 5|open|6|ended|");
    assert_int_equal(emberq_purge(LOG, NULL, NULL), 0);
    assert_round(follower, "");
    assert_kept("dropped 6|open|");
}

static void runs_that_are_dropped_under_a_reader_are_counted(void **state)
{
    emberq_log_reader *reader = log_reader(LOG, 0);
    emberq_port *own = log_port(LOG);

    (void)state;
    EMBERQ_LOG(emberq_port_gpu(own), "read in time");
    EMBERQ_LOG(emberq_port_gpu(own), "copied in time, but its site is not");
    emberq_port_close(own);
    write_run(1, 3);
    assert_reads(reader, "read in time");
    assert_int_equal(emberq_purge(LOG, NULL, NULL), 0);
    assert_string_equal(story_of(reader, -EPIPE), "ended|ended|dropped 4|");
    emberq_log_reader_close(reader);
}

/* Sites */

/* Its format is the key in words, and then the number and a text. */
static void log_at_site(uint64_t key, int number)
{
    char text[32] = "f.c";
    uint32_t size = 6 + (uint32_t)sprintf(text + 4, "%lu:%%d%%s", key);
    struct emberq_log_site site = emberq_log_site_of(key, text, size, 4, 1);
    struct emberq_log_argument arguments[] = {emberq_log_signed(number), emberq_log_text("x")};

    emberq_host_log(&side, &site, arguments, 2);
}

static void sites_that_want_one_slot_keep_their_own_formats(void **state)
{
    (void)state;
    for (int i = 0; i < 6; i++)
        log_at_site(2 * EMBERQ_LOG_SITES * (1 + i % 3) - 2, i);
    assert_kept("2046:0x|4094:1x|6142:2x|2046:3x|4094:4x|6142:5x|");
}

static void sites_past_the_table_s_end_show_their_arguments(void **state)
{
    struct story expected = {0};

    (void)state;
    for (uint64_t site = 1; site <= EMBERQ_LOG_SITES; site++) {
        log_at_site(2 * site, 1);
        story_add(&expected, "%lu:1x|", 2 * site);
    }
    log_at_site(9000, -7);
    log_at_site(2, 2);
    story_add(&expected, "(format unknown) -7 x|2:2x|");
    assert_kept(expected.text);
}

#define log_test(function) cmocka_unit_test_setup_teardown(function, open_log, close_log)

int main(void)
{
    const struct CMUnitTest tests[] = {
        log_test(a_reader_that_does_not_follow_ends_with_what_the_log_had),
        log_test(a_follower_hears_of_each_round_s_end_unless_it_waits),
        log_test(a_follower_gets_a_deleted_log_s_last_lines_first),
        log_test(null_is_refused),
        log_test(a_path_is_no_name),
        log_test(logs_and_queues_are_not_taken_for_each_other),
        log_test(a_finished_port_takes_no_more_lines),
        log_test(a_fork_s_child_writes_only_through_a_port_of_its_own),
        log_test(only_unseen_lines_of_dropped_runs_are_missed),
        log_test(runs_that_are_dropped_under_a_reader_are_counted),
        log_test(sites_that_want_one_slot_keep_their_own_formats),
        log_test(sites_past_the_table_s_end_show_their_arguments),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
