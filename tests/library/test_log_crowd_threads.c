/* Plain threads write one log, as fast as they can, while a reader follows. */
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "library/checks.h"
#include "support/story.h"

#define WRITERS 4U
#define LINES 10000U
#define LETTERS "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz"

static emberq_port *port;

static void *write_lines(void *writer)
{
    long thread = syscall(SYS_gettid);

    for (unsigned line = 1; line <= LINES; line++)
        EMBERQ_LOG(emberq_port_gpu(port), "%lu %u %ld %s", (uintptr_t)writer, line, thread,
                   &LETTERS[line % sizeof LETTERS]);
    return NULL;
}

/* A writer that was put aside for a lap can spoil any of the others' lines, but not this last one.
 */
static void *run_writers(void *unused)
{
    pthread_t threads[WRITERS];

    for (uintptr_t i = 0; i < WRITERS; i++)
        if (pthread_create(&threads[i], NULL, write_lines, (void *)i))
            abort();
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    EMBERQ_LOG(emberq_port_gpu(port), "%u 1 %ld %s", WRITERS, syscall(SYS_gettid), &LETTERS[1]);
    emberq_port_finish(port);
    return unused;
}

static void check_line(const emberq_log_record *record, unsigned long *last_of)
{
    char *rest;
    unsigned long writer = strtoul(record->text, &rest, 10);
    unsigned long line = strtoul(rest, &rest, 10);

    assert_true(writer <= WRITERS && line > last_of[writer]);
    last_of[writer] = line;
    assert_int_equal(strtoul(rest, &rest, 10), record->thread);
    assert_string_equal(rest + 1, &LETTERS[line % sizeof LETTERS]);
    assert_int_equal(record->block, -1);
}

/* Returns how many lines it missed. */
static uint64_t follow_crowd(uint64_t cells)
{
    unsigned long last_of[WRITERS + 1] = {0};
    const emberq_log_record *record;
    uint64_t shown = 0;
    uint64_t missed = 0;
    pthread_t crowd;

    port = log_fresh(LOG, cells);

    emberq_log_reader *follower = log_reader(LOG, 1);

    assert_int_equal(pthread_create(&crowd, NULL, run_writers, NULL), 0);
    do {
        assert_int_equal(emberq_log_read(follower, &record, PATIENCE), 0);
        if (record->event == EMBERQ_LOG_LINE)
            check_line(record, last_of);
        shown += record->event == EMBERQ_LOG_LINE;
        missed += record->missed;
    } while (record->event != EMBERQ_LOG_ENDED);
    pthread_join(crowd, NULL);
    assert_int_equal(last_of[WRITERS], 1);
    assert_int_equal(shown + missed, WRITERS * LINES + 1);
    emberq_log_reader_close(follower);
    emberq_port_close(port);
    return missed;
}

static void a_follower_that_is_lapped_counts_what_it_misses(void **state)
{
    (void)state;
    follow_crowd(64);
    follow_crowd(1024);
}

static void a_follower_of_a_ring_with_room_for_all_misses_nothing(void **state)
{
    (void)state;
    assert_int_equal(follow_crowd(1 << 17), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_that_is_lapped_counts_what_it_misses),
        cmocka_unit_test(a_follower_of_a_ring_with_room_for_all_misses_nothing),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
