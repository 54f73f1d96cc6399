/* A feed, step by step: what it reads for each message, and what becomes of a returned one. */
#include "core/bell.h"
#include "library/hand_feed.h"

#define LARGE_RING (16 << 20)

/* Of 16 bytes each. */
static void top_up(emberq *queue)
{
    static const char records[4096][16];

    while (emberq_push_records(queue, records, 16, 4096, 0) > 0)
        continue;
}

/* The device takes `count` messages, which keeps the feed at the brim. */
static void stream(emberq *queue, struct hand_feed *port, uint64_t count)
{
    for (uint64_t done = 0; done < count; done += stand_in_run_waves(&port->device)) {
        top_up(queue);
        assert_int_equal(hand_feed_fill(port, 0), FEED_TRAY_FULL);
        assert_true(stand_in_waiting(&port->device) > 0);
    }
}

static void the_marks_read_for_a_message_do_not_grow_with_the_prefetch(void **state)
{
    (void)state;
    for (uint32_t prefetch = 1024; prefetch <= 262144; prefetch *= 16) {
        emberq *queue = open_fresh(LARGE_RING, 1);
        struct hand_feed *port = hand_feed_open(prefetch, LARGE_RING / 2);
        uint64_t *reads = &port->feed.marks.reads;

        top_up(queue);
        assert_int_equal(hand_feed_fill(port, 0), FEED_TRAY_FULL);
        assert_int_equal(stand_in_waiting(&port->device), prefetch);
        assert_uint_in_range(*reads, 1, prefetch);

        *reads = 0;
        stream(queue, port, 20000);
        assert_uint_in_range(*reads, 20000, 2 * 20000);

        /* Half of the prefetch goes to jobs that never end, for more than a lap of the slots. */
        for (uint32_t i = 0; i < prefetch / 2; i++)
            stand_in_mark(&port->device, port->device.next++, EMBERQ_MARK_TAKEN);
        *reads = 0;
        stream(queue, port, 2 * prefetch);
        assert_uint_in_range(*reads, 2 * prefetch, 3 * 2 * prefetch);
        assert_int_equal(port->feed.marks.late_count, prefetch / 2);
        hand_feed_close(port);
        emberq_close(queue);
    }
}

static void a_full_arena_is_not_searched_for_each_batch(void **state)
{
    emberq *queue = open_fresh(LARGE_RING / 4, 1);
    struct hand_feed *port = hand_feed_open(65536, 1 << 19);

    (void)state;
    top_up(queue);
    stream(queue, port, 100000);
    assert_uint_in_range(port->feed.filler->walked, 1, 10 * 100000);
    assert_uint_in_range(stand_in_waiting(&port->device), (1 << 15) * 3 / 4, 1 << 15);
    hand_feed_close(port);
    emberq_close(queue);
}

static void pops_that_have_left_no_mark_hide_no_later_one(void **state)
{
    emberq *queue = open_fresh(1 << 20, 1);
    struct hand_feed *port = hand_feed_open(4096, 1 << 20);
    uint64_t first = port->device.next;
    uint32_t collected = 0;

    (void)state;
    top_up(queue);
    hand_feed_fill(port, 0);
    stand_in_mark(&port->device, first + 1000, EMBERQ_MARK_ACK);
    for (int look = 0; look < 2 * 4096 / MARKS_GLANCE; look++)
        collected += feed_collect(&port->feed, MARKS_GLANCE);
    assert_int_equal(collected, 1);

    stand_in_mark(&port->device, first + 4095, EMBERQ_MARK_ACK);
    stand_in_mark(&port->device, first + 500, EMBERQ_MARK_ACK);
    assert_int_equal(feed_collect(&port->feed, MARKS_THOROUGH), 2);
    assert_int_equal(feed_collect(&port->feed, MARKS_THOROUGH), 0);
    assert_stat(popped, 3);
    hand_feed_close(port);
    emberq_close(queue);
}

static void only_the_last_ack_wakes_those_who_wait_for_the_end(void **state)
{
    struct hand_feed *port = hand_feed_open(4, RING);
    uint32_t *bell = &port->queue->file.shared->readable;

    push_letters(*state, "ab");
    assert_int_equal(emberq_seal(*state), 0);
    assert_int_equal(hand_feed_fill(port, 0), READER_HOLDS_REST);

    uint32_t key = bell_arm(bell);

    stand_in_mark(&port->device, port->device.next + 1, EMBERQ_MARK_ACK);
    assert_int_equal(hand_feed_turn(port, 0), READER_HOLDS_REST);
    assert_int_equal(*bell, key);
    stand_in_mark(&port->device, port->device.next, EMBERQ_MARK_ACK);
    assert_int_equal(hand_feed_turn(port, 0), -EPIPE);
    assert_int_not_equal(*bell, key);
    hand_feed_close(port);
}

/* A full tray of "abcd", of which the device has returned the first two. */
static struct hand_feed *open_and_return_two(emberq *queue)
{
    struct hand_feed *port = hand_feed_open(4, RING);

    push_letters(queue, "abcd");
    hand_feed_fill(port, 0);
    assert_drains_as(queue, "");
    feed_recall(&port->feed, 1, UINT64_MAX);
    feed_recall(&port->feed, 3, port->device.next + 2);
    assert_int_equal(stand_in_return_recalled(&port->device), 2);
    assert_int_equal(feed_collect(&port->feed, MARKS_GLANCE), 2);
    return port;
}

static void a_returned_message_goes_to_another_consumer_unread(void **state)
{
    struct hand_feed *port = open_and_return_two(*state);

    assert_int_equal(feed_offer(&port->feed, 0), FEED_AT_LIMIT);
    assert_drains_as(*state, "a1b1");
    push_letters(*state, "ef");
    assert_int_equal(hand_feed_turn(port, 0), 2);
    hand_feed_close(port);
    assert_drains_as(*state, "c1d1e1f1");
}

static void a_returned_message_that_nobody_wants_is_offered_again(void **state)
{
    struct hand_feed *port = open_and_return_two(*state);

    assert_int_equal(feed_offer(&port->feed, 1), 1);
    assert_int_equal(hand_feed_turn(port, 0), 1);

    struct emberq_cell cell = stand_in_cell(&port->device, port->device.next + 2);

    assert_int_equal(cell.head.low, emberq_cell_check(&cell, port->device.next + 2));
    assert_true((uint32_t)cell.head.high == 1 && cell.chunks[0].low == 'a');
    assert_drains_as(*state, "");
    hand_feed_close(port);
    assert_drains_as(*state, "c1d1a1b1");
}

static void a_returned_message_stays_whole_for_its_new_holder(void **state)
{
    struct hand_feed *port = open_and_return_two(*state);
    emberq_message message;

    assert_int_equal(emberq_acquire(*state, &message, 0), 0);
    for (int lap = 0; lap < 300; lap++) {
        push_letters(*state, "x");
        hand_feed_fill(port, 0);
        assert_true(stand_in_run_waves(&port->device) > 0);
    }
    hand_feed_close(port);
    assert_drains_as(*state, "");
    assert_memory_equal(message.data, "a", 1);
    assert_int_equal(emberq_nack(*state, &message), 0);
    assert_drains_as(*state, "a2");
}

static void a_recalled_ticket_may_be_handled_all_the_same(void **state)
{
    struct hand_feed *port = hand_feed_open(4, RING);

    push_letters(*state, "abc");
    hand_feed_fill(port, 0);
    feed_recall(&port->feed, 3, UINT64_MAX);
    stand_in_mark(&port->device, port->device.next, EMBERQ_MARK_ACK);
    stand_in_mark(&port->device, port->device.next + 1, EMBERQ_MARK_TAKEN);
    hand_feed_turn(port, 0);
    assert_drains_as(*state, "");
    stand_in_mark(&port->device, port->device.next + 2, EMBERQ_MARK_RETURNED);
    hand_feed_close(port);
    assert_drains_as(*state, "b2c1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_marks_read_for_a_message_do_not_grow_with_the_prefetch),
        cmocka_unit_test(a_full_arena_is_not_searched_for_each_batch),
        cmocka_unit_test(pops_that_have_left_no_mark_hide_no_later_one),
        queue_test(only_the_last_ack_wakes_those_who_wait_for_the_end),
        queue_test(a_returned_message_goes_to_another_consumer_unread),
        queue_test(a_returned_message_that_nobody_wants_is_offered_again),
        queue_test(a_returned_message_stays_whole_for_its_new_holder),
        queue_test(a_recalled_ticket_may_be_handled_all_the_same),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
