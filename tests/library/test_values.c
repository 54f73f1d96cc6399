/* The inline calls keep every promise once their short paths are open, and do take those paths. */
#define emberq_short_push_rest counted_push_rest
#define emberq_short_pop_rest counted_pop_rest
#include <emberq/emberq.h>
#undef emberq_short_push_rest
#undef emberq_short_pop_rest

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handle.h"
#include "checks.h"
#include "daemon/bare_port.h"

static int library_calls;

int emberq_short_push_rest(emberq *queue, const void *value, size_t size, int64_t timeout_ns,
                           int outcome);
int emberq_short_pop_rest(emberq *queue, void *value, size_t size, int64_t timeout_ns, int outcome);

int counted_push_rest(emberq *queue, const void *value, size_t size, int64_t timeout_ns,
                      int outcome)
{
    library_calls++;
    return emberq_short_push_rest(queue, value, size, timeout_ns, outcome);
}

int counted_pop_rest(emberq *queue, void *value, size_t size, int64_t timeout_ns, int outcome)
{
    library_calls++;
    return emberq_short_pop_rest(queue, value, size, timeout_ns, outcome);
}

static int push_letter(emberq *queue, char letter)
{
    return emberq_push_value(queue, &letter, 0);
}

/* The letter, or the error. */
static int pop_letter(emberq *queue)
{
    char letter = 0;
    int result = emberq_pop_value(queue, &letter, 0);

    return result ? result : letter;
}

/* Uses an empty queue until a push and a pop are both done inline. */
static void open_paths(emberq *queue)
{
    for (int round = 0; round < 3; round++) {
        library_calls = 0;
        assert_int_equal(push_letter(queue, '.'), 0);
        assert_int_equal(pop_letter(queue), '.');
    }
    assert_int_equal(library_calls, 0);
}

static int open_setup(void **state)
{
    queue_setup(state);
    open_paths(*state);
    return 0;
}

#define open_test(function) cmocka_unit_test_setup_teardown(function, open_setup, queue_teardown)

/* Each value goes once to the ordinary pop, and once comes from the ordinary push. */
#define CROSS(queue, size, seed)                                                                   \
    do {                                                                                           \
        unsigned char sent[size], got[size];                                                       \
        size_t length = 0;                                                                         \
                                                                                                   \
        for (size_t i = 0; i < (size); i++)                                                        \
            sent[i] = (unsigned char)((seed) + 7 * i);                                             \
        assert_int_equal(emberq_push_value(queue, &sent, 0), 0);                                   \
        assert_int_equal(emberq_pop(queue, got, size, &length, 0), 0);                             \
        assert_true(length == (size) && !memcmp(got, sent, size));                                 \
        sent[0]++, sent[(size)-1] += 3;                                                            \
        assert_int_equal(emberq_push(queue, sent, size, 0), 0);                                    \
        assert_int_equal(emberq_pop_value(queue, &got, 0), 0);                                     \
        assert_memory_equal(got, sent, size);                                                      \
    } while (0)

static void values_are_ordinary_messages_on_every_lap(void **state)
{
    for (size_t lap = 0; lap < 100; lap++) {
        CROSS(*state, 3, lap);
        CROSS(*state, 16, lap);
        CROSS(*state, 64, lap);
        CROSS(*state, EMBERQ_SHORT_MESSAGE, lap);
        CROSS(*state, EMBERQ_SHORT_MESSAGE + 1, lap);
    }
    assert_stat(pushed, 3 + 1000);
    assert_stat(popped, 3 + 1000);
}

static void a_stream_seldom_calls_the_library(void **state)
{
    emberq *queue = open_fresh(1 << 20, 1);

    (void)state;
    library_calls = 0;
    for (int i = 0; i < 10000; i++)
        assert_int_equal(emberq_push_value(queue, &i, EMBERQ_FOREVER), 0);
    for (int i = 0, got = -1; i < 10000; i++)
        assert_true(emberq_pop_value(queue, &got, EMBERQ_FOREVER) == 0 && got == i);
    assert_uint_in_range(library_calls, 2, 10);
    emberq_close(queue);
}

static void closed_paths_leave_every_call_to_the_library(void **state)
{
    emberq *queue = *state;

    queue->paths.writer.sizes = 0;
    queue->paths.reader.limit = queue->paths.reader.head;
    assert_int_equal(push_letter(queue, 'a'), 0);
    assert_int_equal(pop_letter(queue), 'a');
    assert_int_equal(library_calls, 2);
}

static void another_size_stays_queued(void **state)
{
    char larger[MAX_MESSAGE + 1] = "", pair[2];

    assert_fails(emberq_push_value(*state, &larger, 0), EMSGSIZE, "over the limit");
    assert_int_equal(emberq_push(*state, "", 0, 0), 0);
    assert_fails(pop_letter(*state), EMSGSIZE, "has 0 bytes, not 1; it stays queued");
    assert_int_equal(emberq_pop(*state, pair, 2, NULL, 0), 0);
    push_letters(*state, "a");
    assert_fails(emberq_pop_value(*state, &pair, EMBERQ_FOREVER), EMSGSIZE, "has 1 bytes, not 2");
    assert_int_equal(emberq_push(*state, "bc", 2, 0), 0);
    assert_int_equal(pop_letter(*state), 'a');
    assert_fails(pop_letter(*state), EMSGSIZE, "has 2 bytes, not 1");
    assert_drains_as(*state, "b1");
}

static void a_record_type_refuses_a_short_value(void **state)
{
    emberq_options options = {sizeof options, .flags = EMBERQ_FRESH};
    char pair[2] = "a", triple[3] = "b";

    (void)state;
    options.record_type =
        "{\"size\":2,\"fields\":[{\"name\":\"x\",\"type\":\"int8\",\"offset\":0}]}";
    assert_int_equal(emberq_create(NAME, &options), 0);

    emberq *queue = open_again();

    assert_int_equal(emberq_push_value(queue, &pair, 0), 0);
    assert_fails(push_letter(queue, 'b'), EMSGSIZE, "have 2");
    assert_fails(emberq_push_value(queue, &triple, 0), EMSGSIZE, "have 2");
    assert_drains_as(queue, "a1");
    emberq_close(queue);
}

static void full_empty_and_ended_are_reported(void **state)
{
    int count = 0;
    char letter;

    assert_fails(pop_letter(*state), EAGAIN, "empty");
    assert_fails(emberq_pop_value(*state, &letter, BRIEFLY), ETIMEDOUT, "empty");
    while (push_letter(*state, 'a') == 0)
        count++;
    assert_int_equal(count, RING / 32);
    assert_fails(emberq_push_value(*state, &"", BRIEFLY), ETIMEDOUT, "full");
    assert_int_equal(pop_letter(*state), 'a');
    assert_int_equal(emberq_seal(*state), 0);
    while (--count)
        assert_int_equal(pop_letter(*state), 'a');
    assert_fails(push_letter(*state, 'a'), EPIPE, "sealed");
    assert_fails(emberq_pop_value(*state, &letter, EMBERQ_FOREVER), EPIPE, "ended");
}

static void a_deletion_is_noticed(void **state)
{
    push_letters(*state, "a");
    assert_int_equal(emberq_delete(NAME, NULL), 0);
    assert_fails(pop_letter(*state), EIDRM, "deleted");
    assert_fails(push_letter(*state, 'b'), EIDRM, "deleted");
}

static void a_reservation_and_null_are_refused(void **state)
{
    void *place;

    assert_int_equal(emberq_reserve(*state, &place, 1, 0), 0);
    assert_fails(push_letter(*state, 'a'), EBUSY, "reservation");
    assert_int_equal(emberq_abort(*state), 0);
    push_letters(*state, "b");
    assert_fails(push_letter(NULL, 'a'), EINVAL, "NULL");
    assert_fails(pop_letter(NULL), EINVAL, "NULL");
    assert_int_equal(pop_letter(*state), 'b');
    push_letters(*state, "c");
    assert_fails(emberq_push_value(*state, (char *)NULL, 0), EINVAL, "NULL");
    assert_fails(emberq_pop_value(*state, (char *)NULL, 0), EINVAL, "NULL");
    assert_drains_as(*state, "c1");
}

static void a_bet_is_lost_to_another_handle(void **state)
{
    emberq *other = open_again();

    push_letters(other, "ab");
    assert_int_equal(push_letter(*state, 'c'), 0);
    assert_int_equal(pop_letter(other), 'a');
    assert_int_equal(pop_letter(*state), 'b');
    for (int i = 0; i < RING; i++) /* until the bet's place has another lap's stamp */
        assert_true(push_letter(other, 'd') == 0 && pop_letter(other) == (i ? 'd' : 'c'));
    assert_int_equal(pop_letter(*state), 'd');
    emberq_close(other);
}

static void what_comes_back_goes_out_first(void **state)
{
    emberq *other = open_again();
    emberq_message message;

    push_letters(*state, "abcd");
    assert_int_equal(emberq_acquire(other, &message, 0), 0);
    assert_int_equal(pop_letter(*state), 'b');
    assert_int_equal(emberq_nack(other, &message), 0);
    for (const char *letter = "acd"; *letter; letter++)
        assert_int_equal(pop_letter(*state), *letter);
    emberq_close(other);
}

static void a_new_port_is_served_in_turn(void **state)
{
    struct bare_port bare;
    char seen[7] = "";

    assert_int_equal(bare_port_open(&bare, NAME, EMBERQ_PUSH, RING), 0);
    push_letters(*state, "abc");
    for (int i = 0; i < 3; i++)
        bare_port_push(&bare, "x");
    bare_port_push(&bare, "yz");
    for (int i = 0; i < 6; i++)
        seen[i] = (char)pop_letter(*state);
    assert_true(!strcmp(seen, "axbxcx") || !strcmp(seen, "xaxbxc"));
    assert_fails(pop_letter(*state), EMSGSIZE, "has 2 bytes, not 1");
    emberq_port_close(bare.port);
}

static void an_armed_bell_is_rung(void **state)
{
    struct emberq_shared *shared = ((emberq *)*state)->file.shared;
    uint32_t key = bell_arm(&shared->readable);

    assert_int_equal(push_letter(*state, 'a'), 0);
    assert_int_not_equal(shared->readable, key);
    key = bell_arm(&shared->writable);
    assert_int_equal(pop_letter(*state), 'a');
    assert_int_not_equal(shared->writable, key);
    assert_stat(messages, 0);
}

static void a_fork_s_child_finds_the_paths_closed(void **state)
{
    int status;

    push_letters(*state, "a");

    pid_t child = fork();

    if (child == 0) {
        bool is_refused = push_letter(*state, 'b') == -EBADF && pop_letter(*state) == -EBADF;

        emberq_close(*state);
        _exit(!is_refused || emberq_open((emberq **)state, NAME, NULL) || push_letter(*state, 'c'));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_drains_as(*state, "a1c1");
}

static emberq *closed_at_fork;

static void *close_handle(void *queue)
{
    emberq_close(queue);
    return NULL;
}

static void close_in_a_thread(void)
{
    pthread_t thread;

    if (closed_at_fork && pthread_create(&thread, NULL, close_handle, closed_at_fork) == 0 &&
        pthread_join(thread, NULL) == 0)
        closed_at_fork = NULL;
}

static void a_close_does_not_wait_for_a_fork(void **state)
{
    (void)state;
    closed_at_fork = open_again();

    pid_t child = fork();

    if (child == 0)
        _exit(0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_null(closed_at_fork);
}

static void a_size_over_the_limit_is_damage(void **state)
{
    emberq_options options = {sizeof options, .flags = EMBERQ_FRESH, .max_message = 16};
    char buffer[64];

    (void)state;
    assert_int_equal(emberq_create(NAME, &options), 0);

    emberq *queue = open_again();

    open_paths(queue);
    push_letters(queue, "a");
    ring_record(&queue->file.host, queue->paths.reader.head)->shape = sizeof buffer;
    assert_fails(emberq_pop_value(queue, &buffer, 0), EBADMSG, "damaged");
    assert_fails(emberq_pop(queue, buffer, sizeof buffer, NULL, 0), EBADMSG, "damaged");
    emberq_close(queue);
}

/* Such a writer may be waiting for the answers. */
static void lulls_are_given_up_beside_a_writer_that_stands_still(void **state)
{
    struct pace *pace = &((emberq *)*state)->waiter.pace;
    int lulls = 0;

    for (int burst = 0; burst < 100; burst++) {
        push_letters(*state, "ab");
        assert_int_equal(pop_letter(*state), 'a');
        assert_int_equal(pop_letter(*state), 'b');
        lulls += pace_before_wait(pace, &((emberq *)*state)->reader, PATIENCE) < PATIENCE;
    }
    assert_uint_in_range(lulls, 1, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        open_test(values_are_ordinary_messages_on_every_lap),
        cmocka_unit_test(a_stream_seldom_calls_the_library),
        open_test(closed_paths_leave_every_call_to_the_library),
        open_test(another_size_stays_queued),
        cmocka_unit_test(a_record_type_refuses_a_short_value),
        open_test(full_empty_and_ended_are_reported),
        open_test(a_deletion_is_noticed),
        open_test(a_reservation_and_null_are_refused),
        open_test(a_bet_is_lost_to_another_handle),
        open_test(what_comes_back_goes_out_first),
        open_test(a_new_port_is_served_in_turn),
        open_test(an_armed_bell_is_rung),
        open_test(a_fork_s_child_finds_the_paths_closed),
        queue_test(a_close_does_not_wait_for_a_fork),
        cmocka_unit_test(a_size_over_the_limit_is_damage),
        open_test(lulls_are_given_up_beside_a_writer_that_stands_still),
    };

    /* Before the library's own handlers, so that it runs while they hold their lock. */
    pthread_atfork(close_in_a_thread, NULL, NULL);
    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
