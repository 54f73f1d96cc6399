/* Copying pushes and pops, their batches, and reservations. */
#include "checks.h"
#include "support/no_calls.h"

static void every_size_survives_many_laps(void **state)
{
    unsigned char sent[MAX_MESSAGE];
    unsigned char got[MAX_MESSAGE + 1];

    for (size_t size = 0; size <= MAX_MESSAGE; size++) {
        size_t got_size = 0;

        for (size_t i = 0; i < size; i++)
            sent[i] = (unsigned char)(size + 7 * i);
        got[size] = 0xee;
        assert_int_equal(emberq_push(*state, sent, size, 0), 0);
        assert_int_equal(emberq_pop(*state, got, size, &got_size, 0), 0);
        assert_int_equal(got_size, size);
        assert_memory_equal(got, sent, size);
        assert_int_equal(got[size], 0xee);
    }
    assert_stat(pushed, MAX_MESSAGE + 1);
    assert_stat(popped, MAX_MESSAGE + 1);
}

static void long_messages_and_short_ones_keep_their_order(void **state)
{
    enum {
        LONG = 100000
    };
    static char sent[LONG], got[3 * LONG];
    emberq *queue = open_fresh(1 << 20, 1);
    emberq_slice slices[] = {{"a", 1}, {sent, LONG}, {"b", 1}, {sent, LONG}};
    size_t sizes[4];

    (void)state;
    for (int lap = 0; lap < 20; lap++) {
        size_t filled = 0;

        memset(sent, lap, LONG);
        assert_int_equal(emberq_push_batch(queue, slices, 4, 0), 4);
        for (int done = 0; done < 4;) {
            int count = emberq_pop_batch(queue, got + filled, sizeof got - filled, sizes + done,
                                         4 - done, 0);

            assert_true(count > 0);
            for (; count--; filled += sizes[done++]) {
                assert_int_equal(sizes[done], slices[done].size);
                assert_memory_equal(got + filled, slices[done].data, sizes[done]);
            }
        }
    }
    emberq_close(queue);
}

static void the_whole_ring_is_usable(void **state)
{
    char buffer[16];

    assert_fails(emberq_pop(*state, buffer, 16, NULL, 0), EAGAIN, "empty");
    assert_fails(emberq_pop(*state, buffer, 16, NULL, BRIEFLY), ETIMEDOUT, "empty");
    assert_int_equal(fill(*state, 16), RING / 32);
    assert_fails(emberq_push(*state, "", 0, 0), EAGAIN, "full");
    assert_fails(emberq_push(*state, "", 0, BRIEFLY), ETIMEDOUT, "full");
    assert_int_equal(emberq_pop(*state, buffer, 16, NULL, 0), 0);
    assert_int_equal(fill(*state, 16), 1);
}

static void too_large_loses_nothing(void **state)
{
    static char buffer[MAX_MESSAGE + 1];
    size_t size = 0;

    assert_fails(emberq_push(*state, buffer, MAX_MESSAGE + 1, 0), EMSGSIZE, "1024");
    assert_fails(emberq_push(*state, buffer, SIZE_MAX, 0), EMSGSIZE, "--max-message");
    assert_fails(emberq_reserve(*state, &(void *){NULL}, SIZE_MAX - 15, 0), EMSGSIZE, "limit");
    assert_int_equal(emberq_push(*state, "hello", 5, 0), 0);
    assert_fails(emberq_pop(*state, NULL, 0, &size, 0), EMSGSIZE, "stays queued");
    assert_int_equal(size, 5);
    assert_fails(emberq_pop_records(*state, buffer, 8, 4, 0), EMSGSIZE, "5 bytes, not 8");
    assert_drains_as(*state, "h1");
}

static void a_batch_takes_what_fits(void **state)
{
    static const char large[MAX_MESSAGE + 1];
    emberq_slice slices[] = {{"ab", 2}, {NULL, 0}, {"cde", 3}, {large, sizeof large}};
    char buffer[8];
    size_t sizes[4];

    assert_int_equal(emberq_push_batch(*state, slices, 0, 0), 0);
    assert_int_equal(emberq_push_batch(*state, slices, 4, 0), 3);
    assert_int_equal(emberq_push_batch(*state, slices + 3, 1, 0), -EMSGSIZE);
    assert_int_equal(emberq_pop_batch(*state, buffer, 4, sizes, 4, 0), 2);
    assert_memory_equal(buffer, "ab", 2);
    assert_int_equal(sizes[1], 0);
    assert_int_equal(emberq_pop_batch(*state, buffer, 2, sizes, 4, 0), -EMSGSIZE);
    assert_int_equal(sizes[0], 3);
    assert_drains_as(*state, "c1");
}

static void records_go_from_array_to_array(void **state)
{
    uint32_t sent[1000], got[1000];

    for (uint32_t i = 0; i < 1000; i++)
        sent[i] = i * i;
    for (int done = 0, count; done < 1000; done += count) {
        count = emberq_push_records(*state, sent + done, 4, 1000 - done, 0);
        assert_int_equal(count, 1000 - done < RING / 32 ? 1000 - done : RING / 32);
        assert_int_equal(emberq_pop_records(*state, got + done, 4, 1000 - done, 0), count);
    }
    assert_memory_equal(got, sent, sizeof sent);
}

static void a_reservation_holds_back_what_follows(void **state)
{
    emberq *other = open_again();
    void *data;

    assert_int_equal(emberq_reserve(*state, &data, 500, 0), 0);
    assert_int_equal((uintptr_t)data % 16, 0);
    assert_fails(emberq_push(*state, "x", 1, 0), EBUSY, "commit or abort");
    push_letters(other, "b");
    assert_drains_as(other, "");
    assert_stat(messages, 1);
    *(char *)data = 'a';
    assert_fails(emberq_commit(*state, 501), EINVAL, "501");
    assert_int_equal(emberq_commit(*state, 1), 0);
    assert_fails(emberq_commit(*state, 1), EINVAL, "no reservation");
    assert_drains_as(other, "a1b1");
    emberq_close(other);
}

static void an_aborted_reservation_leaves_nothing(void **state)
{
    emberq *other = open_again();
    void *data;

    assert_int_equal(emberq_reserve(*state, &data, 1000, 0), 0);
    assert_int_equal(emberq_abort(*state), 0);
    assert_int_equal(emberq_reserve(other, &data, 1000, 0), 0);
    emberq_close(other);
    assert_int_equal(emberq_wait_empty(*state, 0), 0);
    assert_drains_as(*state, "");
    assert_int_equal(fill(*state, 16), RING / 32);
}

static void bad_arguments_are_refused(void **state)
{
    char buffer[8];

    assert_fails(emberq_push(NULL, "x", 1, 0), EINVAL, "NULL");
    assert_fails(emberq_push(*state, NULL, 1, 0), EINVAL, "NULL");
    assert_fails(emberq_pop(*state, NULL, 8, NULL, 0), EINVAL, "NULL");
    assert_fails(emberq_pop_batch(*state, buffer, 8, NULL, 1, 0), EINVAL, "NULL");
    assert_fails(emberq_pop_records(*state, buffer, SIZE_MAX / 2, 4, 0), EINVAL, "records");
    assert_fails(emberq_acquire(*state, NULL, 0), EINVAL, "NULL");
    assert_stat(pushed, 0);
}

static emberq *childs_queue;

static bool open_in_child(void)
{
    return emberq_open(&childs_queue, NAME, NULL) == 0;
}

static bool run_every_path(void)
{
    emberq *queue = childs_queue;
    char buffer[64] = "";
    emberq_message message;
    void *data;

    return emberq_push(queue, buffer, 64, EMBERQ_FOREVER) == 0 &&
           emberq_push_records(queue, buffer, 16, 4, EMBERQ_FOREVER) == 4 &&
           emberq_reserve(queue, &data, 8, EMBERQ_FOREVER) == 0 && emberq_commit(queue, 8) == 0 &&
           emberq_pop(queue, buffer, 64, NULL, EMBERQ_FOREVER) == 0 &&
           emberq_pop_records(queue, buffer, 16, 4, EMBERQ_FOREVER) == 4 &&
           emberq_acquire(queue, &message, EMBERQ_FOREVER) == 0 &&
           emberq_ack(queue, &message) == 0 && emberq_pop(queue, buffer, 64, NULL, 0) == -EAGAIN;
}

static void no_system_call_while_nobody_waits(void **state)
{
    (void)state;
    assert_no_system_call(open_in_child, run_every_path, 10000);
    assert_stat(popped, 60000);
}

/* The blocks that are measured at once end where a refused or unfitting message does. */
static void a_long_batch_ends_at_the_right_message(void **state)
{
    static const char bytes[MAX_MESSAGE + 1];
    emberq_slice slices[200];

    for (size_t i = 0; i < 200; i++)
        slices[i] = (emberq_slice){bytes, i == 70 ? sizeof bytes : i % 2};
    assert_int_equal(emberq_push_batch(*state, slices, 200, 0), 70);
    assert_int_equal(emberq_push_batch(*state, slices + 71, 129, 0), 100);
    assert_stat(used, 85 * 16 + 85 * 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        queue_test(every_size_survives_many_laps),
        queue_test(long_messages_and_short_ones_keep_their_order),
        queue_test(the_whole_ring_is_usable),
        queue_test(too_large_loses_nothing),
        queue_test(a_batch_takes_what_fits),
        queue_test(records_go_from_array_to_array),
        queue_test(a_reservation_holds_back_what_follows),
        queue_test(an_aborted_reservation_leaves_nothing),
        queue_test(bad_arguments_are_refused),
        queue_test(no_system_call_while_nobody_waits),
        queue_test(a_long_batch_ends_at_the_right_message),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
