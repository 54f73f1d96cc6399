/* What ends a wait: a message, room, the end of the stream, a deletion or an interrupt. */
#include <poll.h>
#include <pthread.h>
#include <sched.h>

#include "api/handle.h"
#include "checks.h"

/* A thread that waits for ever in one call, on a handle of its own. */
struct sleeper {
    emberq *queue;
    pthread_t thread;
    int result;
};

static void *pop_for_ever(void *context)
{
    struct sleeper *sleeper = context;
    char buffer[16];

    sleeper->result = emberq_pop(sleeper->queue, buffer, sizeof buffer, NULL, EMBERQ_FOREVER);
    return NULL;
}

static void *push_for_ever(void *context)
{
    struct sleeper *sleeper = context;

    sleeper->result = emberq_push(sleeper->queue, "x", 1, EMBERQ_FOREVER);
    return NULL;
}

/* Returns once it has armed its bell. */
static void sleeper_start(struct sleeper *sleeper, void *(*run)(void *))
{
    sleeper->queue = open_again();

    struct emberq_shared *shared = sleeper->queue->file.shared;
    uint32_t *bell = run == pop_for_ever ? &shared->readable : &shared->writable;

    bell_ring(bell);
    assert_int_equal(pthread_create(&sleeper->thread, NULL, run, sleeper), 0);
    while (!(load_acquire(bell) & 1))
        sched_yield();
}

static int sleeper_finish(struct sleeper *sleeper)
{
    pthread_join(sleeper->thread, NULL);
    emberq_close(sleeper->queue);
    return sleeper->result;
}

static void a_push_wakes_a_pop_and_a_pop_a_push(void **state)
{
    struct sleeper sleeper;
    char buffer[16];

    sleeper_start(&sleeper, pop_for_ever);
    push_letters(*state, "a");
    assert_int_equal(sleeper_finish(&sleeper), 0);
    fill(*state, 16);
    sleeper_start(&sleeper, push_for_ever);
    assert_int_equal(emberq_pop(*state, buffer, 16, NULL, 0), 0);
    assert_int_equal(sleeper_finish(&sleeper), 0);
}

static void a_message_that_comes_back_wakes_a_pop(void **state)
{
    struct sleeper sleeper;
    emberq_message message;

    push_letters(*state, "a");
    assert_int_equal(emberq_acquire(*state, &message, 0), 0);
    sleeper_start(&sleeper, pop_for_ever);
    assert_int_equal(emberq_nack(*state, &message), 0);
    assert_int_equal(sleeper_finish(&sleeper), 0);
}

static void the_stream_ends_after_the_last_acknowledgement(void **state)
{
    emberq_info info = {.size = sizeof info};
    struct sleeper sleeper;
    emberq_message message, none;

    push_letters(*state, "a");
    assert_int_equal(emberq_seal(*state), 0);
    assert_fails(emberq_push(*state, "b", 1, 0), EPIPE, "--fresh");
    assert_int_equal(emberq_acquire(*state, &message, 0), 0);
    assert_fails(emberq_acquire(*state, &none, EMBERQ_FOREVER), EAGAIN, "settle");
    assert_fails(emberq_wait_empty(*state, BRIEFLY), ETIMEDOUT, "held");
    sleeper_start(&sleeper, pop_for_ever);
    assert_stat(ended, 0);
    assert_int_equal(emberq_ack(*state, &message), 0);
    assert_int_equal(sleeper_finish(&sleeper), -EPIPE);
    assert_int_equal(emberq_wait_empty(*state, 0), 0);
    assert_int_equal(emberq_get_info(*state, &info), 0);
    assert_true(info.sealed && info.ended);
}

static void only_the_last_producers_seal_counts(void **state)
{
    emberq *queue = open_fresh(RING, 3);
    struct sleeper sleeper;

    (void)state;
    assert_int_equal(emberq_seal(queue), 0);
    assert_int_equal(emberq_seal(queue), 0);
    assert_int_equal(fill(queue, 16), RING / 32);
    sleeper_start(&sleeper, push_for_ever);
    assert_int_equal(emberq_seal(queue), 0);
    assert_int_equal(sleeper_finish(&sleeper), -EPIPE);
    assert_int_equal(emberq_seal(queue), 0);
    assert_stat(seals, 3);
    emberq_close(queue);
}

static void a_deletion_ends_every_use(void **state)
{
    struct sleeper sleeper;

    sleeper_start(&sleeper, pop_for_ever);
    assert_int_equal(emberq_delete(NAME, NULL), 0);
    assert_int_equal(sleeper_finish(&sleeper), -EIDRM);
    assert_fails(emberq_push(*state, "a", 1, 0), EIDRM, "deleted");
    assert_int_equal(emberq_seal(*state), -EIDRM);
    assert_int_equal(emberq_wait_empty(*state, EMBERQ_FOREVER), -EIDRM);
}

static void an_interrupt_ends_one_wait(void **state)
{
    struct sleeper sleeper;
    char letter;

    sleeper_start(&sleeper, pop_for_ever);
    emberq_interrupt(sleeper.queue);
    assert_int_equal(sleeper_finish(&sleeper), -EINTR);

    emberq_interrupt(*state);
    push_letters(*state, "a");
    assert_int_equal(emberq_pop(*state, &letter, 1, NULL, EMBERQ_FOREVER), 0);
    assert_fails(emberq_pop(*state, &letter, 1, NULL, EMBERQ_FOREVER), EINTR, "interrupted");
    assert_int_equal(emberq_pop(*state, &letter, 1, NULL, BRIEFLY), -ETIMEDOUT);
}

static emberq *open_busy(void)
{
    emberq_options options = {sizeof options, .flags = EMBERQ_BUSY_POLL};
    emberq *queue = NULL;

    assert_int_equal(emberq_open(&queue, NAME, &options), 0);
    return queue;
}

/* A sleeper leaves its bell armed. */
static void a_busy_handle_times_out_without_sleeping(void **state)
{
    emberq *busy = open_busy();
    char letter;

    assert_fails(emberq_pop(busy, &letter, 1, NULL, BRIEFLY), ETIMEDOUT, "empty");
    fill(*state, 1);
    assert_fails(emberq_push(busy, "x", 1, BRIEFLY), ETIMEDOUT, "full");
    assert_fails(emberq_wait_empty(busy, BRIEFLY), ETIMEDOUT, "waiting");
    assert_int_equal(
        (busy->file.shared->readable | busy->file.shared->writable | busy->waiter.bell) & 1, 0);
    busy->writer.has_lost = true;
    pace_before_push(&busy->waiter.pace, &busy->writer, 0, true);
    assert_int_equal(busy->waiter.pace.met_at, 0);
    emberq_close(busy);
}

/* Returns once its first attempt has begun, which gives the seat its role. */
static void spinner_start(struct sleeper *spinner)
{
    spinner->queue = open_busy();
    assert_int_equal(pthread_create(&spinner->thread, NULL, pop_for_ever, spinner), 0);
    while (!load_acquire(&spinner->queue->writer.seat->role))
        sched_yield();
}

static void whatever_ends_a_sleep_ends_a_busy_wait(void **state)
{
    struct sleeper spinner;

    spinner_start(&spinner);
    push_letters(*state, "a");
    assert_int_equal(sleeper_finish(&spinner), 0);
    spinner_start(&spinner);
    emberq_interrupt(spinner.queue);
    assert_int_equal(sleeper_finish(&spinner), -EINTR);
    spinner_start(&spinner);
    assert_int_equal(emberq_seal(*state), 0);
    assert_int_equal(sleeper_finish(&spinner), -EPIPE);
    emberq_close(open_fresh(RING, 1));
    spinner_start(&spinner);
    assert_int_equal(emberq_delete(NAME, NULL), 0);
    assert_int_equal(sleeper_finish(&spinner), -EIDRM);
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) == 1;
}

static void the_descriptor_follows_the_queue(void **state)
{
    emberq *other = open_again();
    int fd = emberq_fd(*state);
    char letter;

    assert_true(fd >= 0);
    assert_int_equal(emberq_fd(*state), fd);
    for (int round = 0; round < 200; round++) {
        assert_false(is_readable(fd, 0));
        push_letters(other, "a");
        assert_true(is_readable(fd, 60000));
        assert_drains_as(*state, "a1");
    }
    assert_int_equal(emberq_seal(other), 0);
    assert_true(is_readable(fd, 60000));
    assert_int_equal(emberq_pop(*state, &letter, 1, NULL, 0), -EPIPE);
    emberq_close(other);
}

static void the_descriptor_has_pads_stepped_over(void **state)
{
    emberq *other = open_again();
    int fd = emberq_fd(*state);
    void *data;

    for (int round = 0; round < 20; round++) {
        assert_int_equal(emberq_reserve(other, &data, MAX_MESSAGE, 0), 0);
        assert_int_equal(emberq_abort(other), 0);
        assert_true(is_readable(fd, 60000));
        assert_drains_as(*state, "");
    }
    emberq_close(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        queue_test(a_push_wakes_a_pop_and_a_pop_a_push),
        queue_test(a_message_that_comes_back_wakes_a_pop),
        queue_test(the_stream_ends_after_the_last_acknowledgement),
        queue_test(only_the_last_producers_seal_counts),
        queue_test(a_deletion_ends_every_use),
        queue_test(an_interrupt_ends_one_wait),
        queue_test(a_busy_handle_times_out_without_sleeping),
        queue_test(whatever_ends_a_sleep_ends_a_busy_wait),
        queue_test(the_descriptor_follows_the_queue),
        queue_test(the_descriptor_has_pads_stepped_over),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
