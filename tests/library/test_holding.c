/* Acquiring, settling, keeping and peeking. */
#include <signal.h>
#include <sys/stat.h>

#include "api/handle.h"
#include "checks.h"
#include "core/holdings.h"

static void acquire_letters(emberq *queue, const char *letters, emberq_message *messages)
{
    push_letters(queue, letters);
    assert_int_equal(emberq_acquire_batch(queue, messages, 16, 0), strlen(letters));
}

static void what_comes_back_goes_out_first(void **state)
{
    emberq_message held[16];

    acquire_letters(*state, "abcde", held);
    push_letters(*state, "f");
    assert_stat(held, 5);
    assert_int_equal(emberq_nack(*state, &held[3]), 0);
    assert_int_equal(emberq_ack(*state, &held[1]), 0);
    assert_int_equal(emberq_settle(*state, &held[4], 1, EMBERQ_UNREAD), 0);
    assert_int_equal(emberq_nack(*state, &held[0]), 0);
    assert_stat(held, 1);
    assert_stat(messages, 4);
    assert_drains_as(*state, "a2d2e1f1");
    assert_int_equal(emberq_ack(*state, &held[2]), 0);
    assert_stat(popped, 6);
}

static void a_message_is_settled_once_and_by_its_holder(void **state)
{
    emberq *other = open_again();
    emberq_message held[16];

    acquire_letters(*state, "ab", held);
    assert_fails(emberq_ack(other, &held[0]), EINVAL, "does not hold");
    assert_fails(emberq_settle(*state, held, 1, 7), EINVAL, "verdict");
    assert_int_equal(emberq_ack(*state, &held[0]), 0);
    assert_fails(emberq_nack(*state, &held[0]), EINVAL, "does not hold");
    assert_fails(emberq_keep(*state, &held[0], 1), EINVAL, "does not hold");
    assert_stat(held, 1);
    emberq_close(other);
}

static void a_returned_batch_is_shared_out(void **state)
{
    emberq *other = open_again();
    emberq_message held[16];
    char letter;

    acquire_letters(other, "abcd", held);
    emberq_close(other);
    other = open_again();
    assert_int_equal(emberq_acquire(other, held, 0), 0);
    assert_int_equal(emberq_pop(*state, &letter, 1, NULL, 0), 0);
    assert_int_equal(letter, 'b');
    assert_int_equal(emberq_pop(*state, &letter, 0, NULL, 0), -EMSGSIZE);
    assert_drains_as(*state, "c2d2");
    emberq_close(other);
    assert_drains_as(*state, "a3");
}

static void lap_the_ring(emberq *queue)
{
    char buffer[500] = "";

    for (int i = 0; i < 50; i++) {
        assert_int_equal(emberq_push(queue, buffer, sizeof buffer, 0), 0);
        assert_int_equal(emberq_pop(queue, buffer, sizeof buffer, NULL, 0), 0);
    }
}

static void a_hold_pins_its_ring_until_it_is_kept(void **state)
{
    emberq_message held[16];
    char buffer[RING];

    acquire_letters(*state, "ab", held);
    assert_int_equal(emberq_pop_records(*state, buffer, 16, fill(*state, 16), 0), RING / 32 - 2);
    assert_int_equal(fill(*state, 16), 0);
    assert_int_equal(emberq_keep(*state, held, 2), 0);
    assert_int_equal(emberq_keep(*state, held, 2), 0);
    lap_the_ring(*state);
    assert_stat(held, 2);
    assert_int_equal(*(const char *)held[0].data, 'a');
    assert_int_equal(emberq_ack(*state, &held[0]), 0);
    assert_int_equal(emberq_nack(*state, &held[1]), 0);
    assert_drains_as(*state, "b2");
}

static void trays_grow_and_go(void **state)
{
    enum {
        COUNT = 1000
    };
    static emberq_message held[COUNT];
    emberq *keeper = open_again();
    uint32_t words[MAX_MESSAGE / 4] = {0};
    emberq_stats *before;

    assert_int_equal(emberq_stat(&before, NAME, NULL), 0);
    for (words[0] = 0; words[0] < COUNT; words[0]++) {
        assert_int_equal(emberq_push(*state, words, 4 + words[0], 0), 0);
        assert_int_equal(emberq_acquire(keeper, &held[words[0]], 0), 0);
        assert_int_equal(emberq_keep(keeper, &held[words[0]], 1), 0);
    }
    for (uint32_t i = 0; i < COUNT; i++)
        assert_int_equal(*(const uint32_t *)held[i].data, i);
    emberq_close(keeper);
    for (uint32_t i = 0; i < COUNT; i++) {
        size_t size;

        assert_int_equal(emberq_pop(*state, words, sizeof words, &size, 0), 0);
        assert_int_equal(words[0], i);
        assert_int_equal(size, 4 + i);
    }
    assert_stat(memory, before->memory);
    emberq_stats_free(before);
}

static long blocks_of(const emberq *queue)
{
    struct stat status;

    assert_int_equal(fstat(queue->file.fd, &status), 0);
    return status.st_blocks;
}

/* Reading a page that was punched out takes a new one, or is SIGBUS on a full tmpfs. */
static void a_tray_that_has_gone_is_not_read(void **state)
{
    emberq *keeper = open_again();
    emberq *adopter = open_again();
    emberq_message gone, kept;

    acquire_letters(keeper, "a", &gone);
    assert_int_equal(emberq_keep(keeper, &gone, 1), 0);
    acquire_letters(adopter, "b", &kept);
    assert_int_equal(emberq_keep(adopter, &kept, 1), 0);

    long with_both = blocks_of(*state);

    emberq_close(keeper);
    assert_int_equal(emberq_acquire(adopter, &gone, 0), 0);
    assert_int_equal(emberq_ack(adopter, &gone), 0);
    assert_stat(held, 1); /* the daemon has swept */

    long with_one = blocks_of(*state);

    assert_true(with_one < with_both);
    assert_int_equal(emberq_ack(adopter, &gone), -EINVAL);
    assert_int_equal(blocks_of(*state), with_one);
    emberq_close(adopter);
    assert_int_equal(blocks_of(*state), with_one);
}

static void a_message_is_settled_only_as_the_delivery_that_it_was(void **state)
{
    emberq_options options = {sizeof options, .flags = EMBERQ_FRESH, .ring_size = RING};
    emberq_message mine, foreign, earlier;
    emberq *other;

    assert_int_equal(emberq_create("other", &options), 0);
    assert_int_equal(emberq_open(&other, "other", NULL), 0);
    for (int is_kept = 0; is_kept < 2; is_kept++) {
        acquire_letters(*state, "a", &mine);
        acquire_letters(other, "z", &foreign);
        assert_int_equal(emberq_keep(*state, &mine, is_kept), 0);
        assert_int_equal(emberq_keep(other, &foreign, is_kept), 0);
        assert_int_equal(mine.private_position, foreign.private_position);
        assert_fails(emberq_ack(*state, &foreign), EINVAL, "does not hold");
        assert_int_equal(emberq_keep(*state, &foreign, 1), -EINVAL);

        earlier = mine;
        assert_int_equal(emberq_settle(*state, &mine, 1, EMBERQ_UNREAD), 0);
        assert_int_equal(emberq_acquire(*state, &mine, 0), 0);
        assert_int_equal(emberq_ack(*state, &earlier), -EINVAL);
        assert_int_equal(emberq_ack(*state, &mine), 0);
        assert_int_equal(emberq_ack(other, &foreign), 0);
    }
    emberq_close(other);
}

static void keeping_without_a_daemon_loses_nothing(void **state)
{
    emberq_message held[16];

    acquire_letters(*state, "a", held);
    assert_int_equal(test_daemon_stop(SIGTERM), 0);
    assert_fails(emberq_keep(*state, held, 1), ECONNREFUSED, "no daemon");
    assert_int_equal(emberq_nack(*state, held), 0);
    assert_drains_as(*state, "a2");
    assert_int_equal(test_daemon_start(), 0);
}

static void too_many_holds_is_an_error_that_passes(void **state)
{
    static emberq_message held[257];
    emberq *queue = open_fresh(1 << 16, 1);

    (void)state;
    fill(queue, 1);
    for (int i = 0; i < 256; i++)
        assert_int_equal(emberq_acquire(queue, &held[i], 0), 0);
    assert_fails(emberq_acquire(queue, &held[256], 0), ENOBUFS, "256");
    assert_int_equal(emberq_pop_records(queue, (char[4]){0}, 1, 4, 0), 4);
    assert_int_equal(emberq_settle(queue, held, 256, EMBERQ_ACK), 0);
    assert_int_equal(emberq_acquire(queue, &held[256], 0), 0);
    emberq_close(queue);
}

static void purge_needs_no_hold(void **state)
{
    static emberq_message held[HOLDS_FOR_ALL];
    emberq *queues[4] = {open_fresh(1 << 16, 1), open_again(), open_again(), open_again()};
    int pushed = fill(queues[0], 1);
    int count = 0;
    uint64_t dropped = 0;

    (void)state;
    while (emberq_acquire(queues[count % 4], &held[count], 0) == 0)
        count++;
    assert_int_equal(count, HOLDS_FOR_ALL - 1);
    assert_int_equal(emberq_purge(NAME, NULL, &dropped), 0);
    assert_int_equal(dropped, pushed - count);
    for (int i = 0; i < 4; i++)
        emberq_close(queues[i]);
}

static int spell(void *text, const emberq_message *message)
{
    size_t at = strlen(text);

    snprintf((char *)text + at, 16, "%c%u", *(const char *)message->data, message->deliveries);
    return *(const char *)message->data == '!' ? 42 : 0;
}

static void peek_shows_what_a_pop_would_give(void **state)
{
    emberq_message held[16];
    char seen[64] = "";

    acquire_letters(*state, "abcd", held);
    push_letters(*state, "e!f");
    assert_int_equal(emberq_keep(*state, held, 1), 0);
    assert_int_equal(emberq_nack(*state, &held[3]), 0);
    assert_int_equal(emberq_settle(*state, held, 2, EMBERQ_NACK), 0);
    assert_int_equal(emberq_peek(*state, spell, seen), 42);
    assert_string_equal(seen, "a2b2d2e1!1");
    assert_drains_as(*state, "a2b2d2e1!1f1");
}

static void purge_spares_what_is_held(void **state)
{
    emberq_message held[16];
    uint64_t dropped = 0;

    acquire_letters(*state, "abc", held);
    push_letters(*state, "de");
    assert_int_equal(emberq_keep(*state, held, 1), 0);
    assert_int_equal(emberq_settle(*state, held, 2, EMBERQ_NACK), 0);
    assert_int_equal(emberq_purge(NAME, NULL, &dropped), 0);
    assert_int_equal(dropped, 4);
    assert_stat(purged, 4);
    assert_int_equal(emberq_nack(*state, &held[2]), 0);
    assert_drains_as(*state, "c2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        queue_test(what_comes_back_goes_out_first),
        queue_test(a_message_is_settled_once_and_by_its_holder),
        queue_test(a_returned_batch_is_shared_out),
        queue_test(a_hold_pins_its_ring_until_it_is_kept),
        queue_test(trays_grow_and_go),
        queue_test(a_tray_that_has_gone_is_not_read),
        queue_test(a_message_is_settled_only_as_the_delivery_that_it_was),
        queue_test(keeping_without_a_daemon_loses_nothing),
        queue_test(too_many_holds_is_an_error_that_passes),
        queue_test(peek_shows_what_a_pop_would_give),
        queue_test(purge_needs_no_hold),
        queue_test(purge_spares_what_is_held),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
