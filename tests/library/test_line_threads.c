/* Producers that wait for room: how many a pop wakes, and that each gets its turn. */
#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "api/handle.h"
#include "checks.h"
#include "common/clock.h"

#define CROWD 100
#define SMALL 16
#define NAPPING (MAX_MESSAGE - 1) /* who pushes this size always naps */

static bool naps_are_off; /* so that only a wake ends a sleep */
static _Thread_local bool naps_anyway;
static uint32_t sleeps, wakes;

/* The library's futex calls come through here. */
long syscall(long sysno, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long word[6];
    va_list words;

    va_start(words, sysno);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(words, long);
    va_end(words);

    bool is_sleep = (int)word[1] == FUTEX_WAIT_BITSET;

    fetch_add(&sleeps, is_sleep);

    if (is_sleep && load_relaxed(&naps_are_off) && !naps_anyway)
        word[3] = 0;

    long result = real(sysno, word[0], word[1], word[2], word[3], word[4], word[5]);

    fetch_add(&wakes, is_sleep && result == 0);
    return result;
}

#define await(condition)                                                                           \
    for (int64_t until_ = monotonic_ns() + PATIENCE; !(condition); sched_yield())                  \
    assert_true(monotonic_ns() < until_)

struct pusher {
    emberq *queue;
    pthread_t thread;
    size_t size;
    int result; /* 1 while it waits */
};

static void *push_once(void *context)
{
    static const char zeros[MAX_MESSAGE];
    struct pusher *pusher = context;

    naps_anyway = pusher->size == NAPPING;
    store_release(&pusher->result, emberq_push(pusher->queue, zeros, pusher->size, EMBERQ_FOREVER));
    return NULL;
}

static void pusher_start(struct pusher *pusher, size_t size)
{
    uint32_t before = load_acquire(&sleeps);

    *pusher = (struct pusher){.queue = open_again(), .size = size, .result = 1};
    assert_int_equal(pthread_create(&pusher->thread, NULL, push_once, pusher), 0);
    await(load_acquire(&sleeps) != before || load_acquire(&pusher->result) != 1);
}

static bool is_waiting(const struct pusher *pusher)
{
    return load_acquire(&pusher->result) == 1;
}

static int pusher_finish(struct pusher *pusher)
{
    await(!is_waiting(pusher));
    pthread_join(pusher->thread, NULL);
    emberq_close(pusher->queue);
    return pusher->result;
}

static int count_waiting(const struct pusher *crowd)
{
    int count = 0;

    for (int i = 0; i < CROWD; i++)
        count += is_waiting(&crowd[i]);
    return count;
}

static bool pop_one(emberq *queue)
{
    char buffer[MAX_MESSAGE];

    return emberq_pop(queue, buffer, sizeof buffer, NULL, 0) == 0;
}

/* A crowd that is asleep at a full queue. Each is a client that closes when it is done. */
static void crowd_start(emberq *queue, struct pusher *crowd)
{
    store_relaxed(&naps_are_off, true);
    fill(queue, SMALL);
    for (int i = 0; i < CROWD; i++)
        pusher_start(&crowd[i], SMALL);
}

static void one_pop_wakes_few(void **state)
{
    struct pusher crowd[CROWD];

    crowd_start(*state, crowd);
    store_release(&wakes, 0);
    assert_true(pop_one(*state));
    await(count_waiting(crowd) == CROWD - 1);
    emberq_close(open_again());
    assert_stat(messages, RING / 32); /* the daemon has seen a client leave */
    await(load_acquire(&((emberq *)*state)->file.shared->writable) & 1);
    assert_uint_in_range(load_acquire(&wakes), 0, CROWD / 5);
    assert_int_equal(emberq_seal(*state), 0);
    for (int i = 0; i < CROWD; i++)
        pusher_finish(&crowd[i]);
}

static void room_for_all_wakes_all(void **state)
{
    struct pusher crowd[CROWD];
    char records[RING];

    crowd_start(*state, crowd);
    assert_int_equal(emberq_pop_records(*state, records, SMALL, RING / SMALL, 0), RING / 32);
    for (int i = 0; i < CROWD; i++)
        assert_int_equal(pusher_finish(&crowd[i]), 0);
}

static void a_wake_passes_one_that_it_is_no_use_to(void **state)
{
    struct pusher large, small;

    store_relaxed(&naps_are_off, true);
    fill(*state, SMALL);
    pusher_start(&large, MAX_MESSAGE);
    pusher_start(&small, SMALL);
    assert_true(pop_one(*state));
    assert_int_equal(pusher_finish(&small), 0);
    emberq_interrupt(large.queue);
    assert_int_equal(pusher_finish(&large), -EINTR);
}

/* Takes back at once whatever room it makes. */
static void churn(emberq *queue)
{
    pop_one(queue);
    fill(queue, SMALL);
}

static void a_large_push_gets_its_turn_among_small_ones(void **state)
{
    struct pusher large;
    emberq *queue = *state;

    store_relaxed(&naps_are_off, false);
    fill(queue, SMALL);
    pusher_start(&large, MAX_MESSAGE);
    await((churn(queue), !is_waiting(&large)));
    assert_int_equal(pusher_finish(&large), 0);
    assert_int_equal(queue->file.shared->turn, 0);
}

static void a_consumer_that_feeds_its_own_queue_outlasts_a_turn(void **state)
{
    struct pusher large;
    emberq *queue = *state;

    store_relaxed(&naps_are_off, false);
    fill(queue, SMALL);
    pusher_start(&large, MAX_MESSAGE);
    for (bool met_turn = false; !met_turn;) {
        assert_true(pop_one(queue));
        met_turn = emberq_push(queue, "x", 1, 0) == -EAGAIN;
        assert_true(!met_turn || emberq_push(queue, "x", 1, PATIENCE) == 0);
    }
    emberq_interrupt(large.queue);
    assert_int_equal(pusher_finish(&large), -EINTR);
}

static void a_turn_that_nobody_ends_runs_out(void **state)
{
    emberq *gone = open_again();

    store_relaxed(&naps_are_off, false);
    fill(*state, SMALL);
    writer_take_turn(&gone->writer, MAX_MESSAGE, monotonic_ns() + 10 * BRIEFLY);
    assert_true(pop_one(*state));
    assert_int_equal(emberq_push(*state, "x", 1, PATIENCE), 0);
    assert_int_equal(gone->file.shared->turn, 0);
    emberq_close(gone);
}

static void the_end_of_a_turn_wakes_the_next(void **state)
{
    struct pusher large, small;
    emberq *queue = *state;

    store_relaxed(&naps_are_off, true);
    fill(queue, SMALL);
    pusher_start(&large, NAPPING);

    /* Each turn is longer, and so surer to be on when the small one comes. */
    for (int round = 0; round < 5; round++) {
        await((churn(queue), load_acquire(&queue->file.shared->turn)));
        assert_true(pop_one(queue));
        pusher_start(&small, SMALL);
        assert_int_equal(pusher_finish(&small), 0);
        await(!load_acquire(&queue->file.shared->turn));
        fill(queue, SMALL);
    }
    emberq_interrupt(large.queue);
    assert_int_equal(pusher_finish(&large), -EINTR);
}

/* What a writer of `size` decides, each time that its patience is up. */
static bool wants_turn(struct patience *patience, emberq *queue, size_t size)
{
    patience->until = 0;
    return pace_turn(patience, &queue->writer, size);
}

static void no_turn_is_taken_while_no_room_is_made(void **state)
{
    struct patience patience = {0};

    while (emberq_push(*state, "x", 1, 0) == 0)
        assert_false(wants_turn(&patience, *state, MAX_MESSAGE));
    churn(*state);
    assert_true(wants_turn(&patience, *state, MAX_MESSAGE));
}

static void a_turn_is_taken_only_once_smaller_ones_have_used_as_much_room(void **state)
{
    struct patience equal = {0}, large = {0};

    fill(*state, SMALL);
    for (size_t used = 0; used < EMBERQ_SPAN(MAX_MESSAGE); used += EMBERQ_SPAN(SMALL)) {
        assert_false(wants_turn(&equal, *state, SMALL));
        assert_false(wants_turn(&large, *state, MAX_MESSAGE));
        churn(*state);
    }
    assert_true(wants_turn(&large, *state, MAX_MESSAGE));
}

static void a_nap_is_no_longer_for_a_crowd_until_the_wait_is(void **state)
{
    int64_t nap = pace_nap(WAKE_IN_LINE, 0, EMBERQ_SEATS);

    (void)state;
    assert_int_equal(nap, pace_nap(WAKE_IN_LINE, 0, 1));
    assert_int_equal(pace_nap(WAKE_IN_LINE, nap, 1), nap);
    assert_int_equal(pace_nap(WAKE_IN_LINE, nap, EMBERQ_SEATS), 2 * nap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        queue_test(one_pop_wakes_few),
        queue_test(room_for_all_wakes_all),
        queue_test(a_wake_passes_one_that_it_is_no_use_to),
        queue_test(a_large_push_gets_its_turn_among_small_ones),
        queue_test(a_consumer_that_feeds_its_own_queue_outlasts_a_turn),
        queue_test(a_turn_that_nobody_ends_runs_out),
        queue_test(the_end_of_a_turn_wakes_the_next),
        queue_test(no_turn_is_taken_while_no_room_is_made),
        queue_test(a_turn_is_taken_only_once_smaller_ones_have_used_as_much_room),
        cmocka_unit_test(a_nap_is_no_longer_for_a_crowd_until_the_wait_is),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
