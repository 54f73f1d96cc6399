/* A queue that has a record type takes messages of one size, however they are pushed. */
#include <emberq/port.h>

#include "checks.h"
#include "daemon/bare_port.h"

#define SIZE 12
#define TYPE "{\"size\":12,\"fields\":[{\"name\":\"id\",\"type\":\"int32\",\"offset\":4}]}"

static const char bytes[64] = "a record's bytes";

static int typed_setup(void **state)
{
    emberq_options options = {sizeof options, .flags = EMBERQ_FRESH, .ring_size = RING};

    options.record_type =
        "{\"fields\": [{\"offset\": 4.0, \"type\": \"int32\", \"name\": \"id\"}],\n"
        " \"size\": 12}";
    assert_int_equal(emberq_create(NAME, &options), 0);
    *state = open_again();
    return 0;
}

#define typed_test(function) cmocka_unit_test_setup_teardown(function, typed_setup, queue_teardown)

static void assert_refused(int result, size_t size)
{
    char words[32];

    snprintf(words, sizeof words, "has %zu byte", size);
    assert_fails(result, EMSGSIZE, words);
    assert_non_null(strstr(emberq_error(), "have 12;"));
}

static void each_push_refuses_any_other_size(void **state)
{
    static const size_t sizes[] = {0, 1, SIZE - 1, SIZE + 1, 64, SIZE_MAX};
    void *data;

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        /* The first push of a handle never takes the short way. */
        assert_int_equal(emberq_push(*state, bytes, SIZE, 0), 0);
        assert_refused(emberq_push(*state, bytes, sizes[i], EMBERQ_FOREVER), sizes[i]);
        assert_refused(emberq_push_records(*state, bytes, sizes[i], 1, 0), sizes[i]);
        assert_refused(emberq_push_batch(*state, &(emberq_slice){bytes, sizes[i]}, 1, 0), sizes[i]);
        assert_refused(emberq_reserve(*state, &data, sizes[i], 0), sizes[i]);
        assert_int_equal(emberq_reserve(*state, &data, SIZE, 0), 0);
        assert_refused(emberq_commit(*state, sizes[i]), sizes[i]);
        assert_int_equal(emberq_commit(*state, SIZE), 0);
    }
    assert_stat(pushed, 2 * sizeof sizes / sizeof *sizes);
}

static void a_message_of_another_size_ends_a_batch(void **state)
{
    const emberq_slice batch[] = {{bytes, SIZE}, {bytes, SIZE}, {bytes, SIZE - 1}, {bytes, SIZE}};
    char records[4][SIZE];

    assert_int_equal(emberq_push_batch(*state, batch, 4, 0), 2);
    assert_refused(emberq_push_batch(*state, batch + 2, 2, 0), SIZE - 1);
    assert_int_equal(emberq_pop_records(*state, records, SIZE, 4, 0), 2);
    assert_memory_equal(records[1], bytes, SIZE);
}

static void a_handle_keeps_the_type_of_the_queue_that_it_opened(void **state)
{
    emberq_info info = {.size = sizeof info};
    emberq_stats *stats;

    assert_int_equal(emberq_stat(&stats, NAME, NULL), 0);
    assert_true(stats->record_size == SIZE && stats->max_message == SIZE);
    assert_string_equal(stats->record_type, TYPE);
    emberq_stats_free(stats);
    assert_int_equal(emberq_list(&stats, NULL), 0);
    assert_true(stats->record_size == SIZE && !stats->record_type);
    emberq_stats_free(stats);

    emberq *plain = open_fresh(RING, 1);

    assert_int_equal(emberq_get_info(*state, &info), -EIDRM);
    assert_int_equal(info.record_size, SIZE);
    assert_string_equal(info.record_type, TYPE);
    assert_int_equal(emberq_get_info(plain, &info), 0);
    assert_true(!info.record_size && !info.record_type);
    emberq_close(plain);
}

static void a_handle_or_a_port_for_another_size_is_not_opened(void **state)
{
    static const emberq_runtime runtime = {
        sizeof runtime,          EMBERQ_LAYOUT_VERSION, .allocate = bare_allocate,
        .release = bare_release, .map = bare_map,       .unmap = bare_unmap};
    emberq_options options = {sizeof options, .role = EMBERQ_PUSH, .record_size = 16};
    emberq_port_options port_options = {sizeof port_options, .queue = &options};
    emberq_port *port;
    emberq *queue;

    (void)state;
    assert_fails(emberq_open(&queue, NAME, &options), EMSGSIZE,
                 "have 16 bytes, and those of queue 'q' have 12");
    assert_null(queue);
    for (int direction = EMBERQ_PUSH; direction <= EMBERQ_POP; direction++) {
        options.record_size = 8;
        assert_fails(emberq_port_open_with(&port, NAME, direction, &port_options, &runtime),
                     EMSGSIZE, "have 8 bytes, and those of queue 'q' have 12");
        options.record_size = SIZE;
        assert_int_equal(emberq_port_open_with(&port, NAME, direction, &port_options, &runtime), 0);
        emberq_port_close(port);
    }
    assert_stat(producer_deaths, 0);
}

/* Or its kernels would take the most that fits the ring for the record's size. */
static void a_port_s_ring_has_room_for_a_record(void **state)
{
    emberq_options options = {sizeof options, .flags = EMBERQ_FRESH, .ring_size = 4 * RING};
    struct bare_port bare;

    (void)state;
    options.record_type =
        "{\"size\":4090,\"fields\":[{\"name\":\"a\",\"type\":\"bool\",\"offset\":0}]}";
    assert_int_equal(emberq_create(NAME, &options), 0);
    assert_int_equal(bare_port_open(&bare, NAME, EMBERQ_PUSH, RING), 0);
    assert_int_equal(emberq_port_gpu(bare.port).max_message, 4090);
    assert_int_equal(emberq_port_gpu(bare.port).layout, 1);
    emberq_port_close(bare.port);
}

static void open_gives_a_type_only_to_a_queue_that_it_creates(void **state)
{
    emberq_options options = {sizeof options, .ring_size = RING, .record_type = TYPE};
    emberq *queue;

    (void)state;
    emberq_close(open_fresh(RING, 1));
    for (uint64_t size = 0; size <= SIZE; size += SIZE) {
        assert_int_equal(emberq_open(&queue, NAME, &options), 0);
        assert_stat(record_size, size);
        emberq_close(queue);
        assert_int_equal(emberq_delete(NAME, NULL), 0);
    }
    options.record_type = "uint32_t id;";
    assert_fails(emberq_open(&queue, NAME, &options), EINVAL, "JSON object");
}

static void a_record_size_alone_gives_no_type(void **state)
{
    emberq_options options = {sizeof options, .ring_size = RING, .record_size = SIZE};
    emberq *queue;

    (void)state;
    assert_int_equal(emberq_open(&queue, "untyped", &options), 0);
    assert_int_equal(emberq_push(queue, bytes, 1, 0), 0);
    emberq_close(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        typed_test(each_push_refuses_any_other_size),
        typed_test(a_message_of_another_size_ends_a_batch),
        typed_test(a_handle_keeps_the_type_of_the_queue_that_it_opened),
        typed_test(a_handle_or_a_port_for_another_size_is_not_opened),
        typed_test(a_port_s_ring_has_room_for_a_record),
        typed_test(open_gives_a_type_only_to_a_queue_that_it_creates),
        cmocka_unit_test(a_record_size_alone_gives_no_type),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
