/* How pop ports share a queue, on a clock that the test moves. */
#include "library/hand_feed.h"

#define PREFETCH 1024
#define LARGE_RING (1 << 20)

static emberq *queue;
static struct hand_feed *first;
static struct hand_feed *second;
static int64_t now;

static struct hand_feed *join(void)
{
    struct hand_feed *port = hand_feed_open(PREFETCH, LARGE_RING);

    fairness_join(&port->fairness, &port->feed);
    return port;
}

static int set_up(void **state)
{
    (void)state;
    queue = open_fresh(LARGE_RING, 1);
    first = join();
    second = NULL;
    now = 1000000000;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    hand_feed_close(first);
    if (second)
        hand_feed_close(second);
    emberq_close(queue);
    return 0;
}

static void push(int count)
{
    static const char tasks[2 * PREFETCH];

    assert_int_equal(emberq_push_records(queue, tasks, 1, count, 0), count);
}

/* Both feeders run for a while, and the first is always the quicker. */
static void run_both(int64_t time)
{
    for (int64_t end = now + time; now < end; now += 100000) {
        hand_feed_fill(first, now);
        hand_feed_fill(second, now);
    }
}

static void assert_shared(uint32_t tasks)
{
    assert_int_equal(hand_feed_load(first) + hand_feed_load(second), tasks);
    assert_uint_in_range(hand_feed_load(first), tasks * 2 / 5, tasks * 3 / 5);
}

static void a_port_alone_takes_its_prefetch_and_leaves_its_word_alone(void **state)
{
    uint64_t word = stand_in_region(&first->device)->load;

    (void)state;
    push(PREFETCH + 1);
    assert_int_equal(hand_feed_turn(first, now), FEED_BATCH);
    assert_int_equal(hand_feed_fill(first, now), FEED_TRAY_FULL);
    assert_int_equal(hand_feed_load(first), PREFETCH);
    assert_int_equal(stand_in_region(&first->device)->load, word);
}

static void open_ports_share_single_tasks_and_a_batch(void **state)
{
    (void)state;
    second = join();
    for (int i = 0; i < 40; i++) {
        push(1);
        run_both(1);
    }
    assert_shared(40);
    push(400);
    run_both(FAIRNESS_PATIENCE_NS / 2);
    assert_shared(440);
}

static void a_latecomer_gets_the_oldest_of_what_lies_undrawn(void **state)
{
    (void)state;
    push(40);
    hand_feed_fill(first, now);
    stand_in_mark(&first->device, first->device.next++, EMBERQ_MARK_TAKEN);
    second = join();
    run_both(FAIRNESS_PERIOD_NS - 1);
    assert_int_equal(stand_in_return_recalled(&first->device), 0);

    /* However long the device takes to come back, it is asked for no more than the surplus. */
    run_both(10 * FAIRNESS_PERIOD_NS);
    assert_int_equal(stand_in_return_recalled(&first->device), 20);
    run_both(10 * FAIRNESS_PERIOD_NS);
    assert_shared(40);
    assert_int_equal(stand_in_return_recalled(&first->device), 0);
    assert_int_equal(stand_in_return_recalled(&second->device), 0);
}

static void a_stopped_rival_costs_one_delay_and_counts_again_once_it_runs(void **state)
{
    (void)state;
    second = join();
    hand_feed_turn(second, now);
    push(20);
    assert_int_equal(hand_feed_fill(first, now), FEED_AT_LIMIT);
    assert_int_equal(hand_feed_fill(first, now += FAIRNESS_PATIENCE_NS - 1), FEED_AT_LIMIT);
    hand_feed_turn(first, ++now);
    assert_int_equal(hand_feed_fill(first, now), -EAGAIN);
    push(20);
    for (int period = 0; period < 3; period++)
        assert_int_equal(hand_feed_fill(first, now += FAIRNESS_PERIOD_NS), -EAGAIN);
    assert_int_equal(stand_in_return_recalled(&first->device), 0);

    run_both(2 * FAIRNESS_PERIOD_NS);
    assert_int_equal(stand_in_return_recalled(&first->device), 20);
}

static void a_rival_that_runs_and_stays_lighter_holds_nobody_back_for_long(void **state)
{
    (void)state;
    second = join();
    push(500);
    assert_int_equal(hand_feed_fill(first, now), FEED_AT_LIMIT);
    for (int64_t end = now + FAIRNESS_PATIENCE_NS; now <= end; now += FAIRNESS_PATIENCE_NS / 5) {
        fairness_review(&second->fairness, -EAGAIN, now);
        assert_int_equal(hand_feed_turn(first, now), FEED_AT_LIMIT);
    }
    assert_int_equal(hand_feed_turn(first, now), FEED_BATCH);
    assert_int_equal(hand_feed_turn(first, now), FEED_AT_LIMIT);
}

static void a_port_that_is_held_back_still_hears_of_the_seal(void **state)
{
    (void)state;
    second = join();
    push(1);
    assert_int_equal(hand_feed_fill(first, now), -EAGAIN);
    assert_int_equal(fairness_limit(&first->fairness), 0);
    assert_int_equal(emberq_seal(queue), 0);
    assert_int_equal(hand_feed_turn(first, now), READER_HOLDS_REST);
}

static void a_fast_port_is_not_held_back(void **state)
{
    (void)state;
    second = join();
    hand_feed_turn(first, now);
    for (int turn = 0; turn < 200; turn++) {
        push(20);
        hand_feed_fill(first, now += 10000);
        stand_in_run_waves(&first->device);
    }
    hand_feed_fill(first, now);
    assert_int_equal(fairness_limit(&first->fairness), FEED_BATCH);
}

static void a_full_port_and_the_word_of_an_earlier_tray_do_not_count(void **state)
{
    (void)state;
    second = hand_feed_open(PREFETCH, LARGE_RING);
    stand_in_region(&second->device)->load =
        (region_generation(stand_in_region(&second->device)->state) + 1ULL) << 32 | 1;
    push(PREFETCH + 1);
    assert_int_equal(hand_feed_fill(first, now), FEED_TRAY_FULL);
    assert_int_equal(stand_in_region(&first->device)->load, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_port_alone_takes_its_prefetch_and_leaves_its_word_alone),
        TEST(open_ports_share_single_tasks_and_a_batch),
        TEST(a_latecomer_gets_the_oldest_of_what_lies_undrawn),
        TEST(a_stopped_rival_costs_one_delay_and_counts_again_once_it_runs),
        TEST(a_rival_that_runs_and_stays_lighter_holds_nobody_back_for_long),
        TEST(a_port_that_is_held_back_still_hears_of_the_seal),
        TEST(a_fast_port_is_not_held_back),
        TEST(a_full_port_and_the_word_of_an_earlier_tray_do_not_count),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
