/* Opening, option structs, and the management calls. */
#include <emberq/port.h>

#include "checks.h"

static void open_creates_with_the_defaults(void **state)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    emberq_info info = {.size = sizeof info};
    emberq *queue;

    (void)state;
    options.flags = EMBERQ_NO_CREATE;
    assert_fails(emberq_open(&queue, "new", &options), ENOENT, "'new'");
    assert_null(queue);
    assert_int_equal(emberq_open(&queue, "new", NULL), 0);
    assert_int_equal(emberq_get_info(queue, &info), 0);
    assert_int_equal(info.ring_size, 8 << 20);
    assert_int_equal(info.max_message, 1 << 20);
    assert_int_equal(info.record_size, 0);
    emberq_close(queue);
    assert_int_equal(emberq_delete("new", NULL), 0);
    assert_fails(emberq_delete("new", NULL), ENOENT, "no queue");
}

static void info_tells_a_queue_from_the_one_that_replaces_it(void **state)
{
    emberq_info first = {.size = sizeof first}, same = first, next = first;
    emberq *again = open_again();

    assert_int_equal(emberq_get_info(*state, &first), 0);
    assert_int_equal(emberq_get_info(again, &same), 0);
    emberq_close(again);
    again = open_fresh(RING, 1);
    assert_int_equal(emberq_get_info(again, &next), 0);
    assert_true(first.id == same.id && first.id != next.id);
    assert_string_equal(next.dir, getenv("EMBERQ_DIR"));
    emberq_close(again);
}

static void create_repeats_only_with_the_same_settings(void **state)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;

    push_letters(*state, "a");
    options.ring_size = RING - 100;
    assert_int_equal(emberq_create(NAME, &options), 0);
    options.max_message = 100;
    assert_fails(emberq_create(NAME, &options), EEXIST, "size 4k");
    options.flags = EMBERQ_FRESH;
    options.max_message = RING;
    assert_fails(emberq_create(NAME, &options), EINVAL, "8k");
    assert_stat(messages, 1);
    options.max_message = RING - 16;
    assert_int_equal(emberq_create(NAME, &options), 0);
    assert_stat(messages, 0);
    assert_int_equal(emberq_push(*state, "b", 1, 0), -EIDRM);
}

static void bad_names_and_folders_are_explained(void **state)
{
    static const char *const names[] = {
        "",
        ".a",
        "-a",
        "a/b",
        "a b",
        "a\n",
        "12345678901234567890123456789012345678901234567890123456789012345",
    };
    emberq_options options = EMBERQ_OPTIONS_INIT;
    emberq *queue;

    (void)state;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_fails(emberq_open(&queue, names[i], NULL), EINVAL, "1 to 64");
        assert_null(strchr(emberq_error(), '\n'));
    }
    options.group = "no-such-group";
    assert_fails(emberq_create("g", &options), EINVAL, "no-such-group");
    options.group = NULL;
    options.dir = "/nonexistent/emberq";
    assert_fails(emberq_open(&queue, NAME, &options), ECONNREFUSED, "emberqd --background");
}

static void options_may_be_older_or_newer(void **state)
{
    struct {
        emberq_options known;
        uint64_t later;
    } options = {EMBERQ_OPTIONS_INIT, 0};
    emberq_stats *stats;

    (void)state;
    options.known.size = sizeof options;
    assert_int_equal(emberq_purge(NAME, &options.known, NULL), 0);
    options.later = 1;
    assert_fails(emberq_stat(&stats, NAME, &options.known), EINVAL, "upgrade");
    options.known.size = offsetof(emberq_options, flags);
    options.known.flags = ~0U;
    assert_int_equal(emberq_purge(NAME, &options.known, NULL), 0);
    options.known.size = 0;
    assert_fails(emberq_list(&stats, &options.known), EINVAL, "sizeof");
}

static void list_describes_queues_and_their_clients(void **state)
{
    emberq_stats *stats;
    emberq_message message;

    assert_int_equal(emberq_create("a", NULL), 0);
    push_letters(*state, "xy");
    assert_int_equal(emberq_acquire(*state, &message, 0), 0);
    assert_int_equal(emberq_list(&stats, NULL), 0);
    assert_string_equal(stats->name, "a");
    assert_null(stats->clients);

    const emberq_stats *second = stats->next;

    assert_string_equal(second->name, NAME);
    assert_null(second->next);
    assert_int_equal(second->messages, 1);
    assert_int_equal(second->used, 64);
    assert_int_equal(second->mode, 0600);
    assert_string_equal(second->clients->command, "test_manage");
    assert_string_equal(second->clients->blocking, "hold");
    assert_int_equal(second->clients->role, EMBERQ_PUSH | EMBERQ_POP);
    assert_int_equal(second->clients->held, 1);
    emberq_stats_free(stats);
}

static void a_long_backlog_is_counted_and_purged(void **state)
{
    enum {
        COUNT = 1000000
    };
    emberq *queue = open_fresh(16 << 20, 1);
    uint64_t dropped;

    (void)state;
    assert_int_equal(emberq_push_records(queue, NULL, 0, COUNT, 0), COUNT);
    assert_int_equal(emberq_pop_records(queue, NULL, 0, 10, 0), 10);
    assert_stat(messages, COUNT - 10);
    assert_int_equal(emberq_purge(NAME, NULL, &dropped), 0);
    assert_int_equal(dropped, COUNT - 10);
    assert_stat(messages, 0);
    emberq_close(queue);
}

static void control_passes_json_through(void **state)
{
    char *reply;

    (void)state;
    assert_int_equal(emberq_control(&reply, "{\"request\":\"seal\",\"name\":\"q\"}", NULL), 0);
    assert_string_equal(reply, "{\"ok\":true,\"sealed\":true}");
    free(reply);
    assert_fails(emberq_control(&reply, "{\"request\":\"dance\"}", NULL), EINVAL, "dance");
    assert_fails(emberq_control(&reply, "{}\n{}", NULL), EINVAL, "one line");
}

static void no_call_takes_null_for_a_place(void **state)
{
    push_letters(*state, "a");
    assert_fails(emberq_list(NULL, NULL), EINVAL, "needs a place");
    assert_fails(emberq_stat(NULL, NAME, NULL), EINVAL, "needs a place");
    assert_fails(emberq_control(NULL, "{\"request\":\"list\"}", NULL), EINVAL, "needs a place");
    assert_fails(emberq_open(NULL, NAME, NULL), EINVAL, "needs a place");
    assert_fails(emberq_port_open_with(NULL, NAME, EMBERQ_POP, NULL, NULL), EINVAL,
                 "needs a place");
    assert_fails(emberq_reserve(*state, NULL, 1, 0), EINVAL, "needs a place");
    assert_fails(emberq_get_info(*state, NULL), EINVAL, "emberq_info");
    assert_fails(emberq_peek(*state, NULL, NULL), EINVAL, "needs a function");
    assert_fails(emberq_pop_records(*state, NULL, 1, 1, 0), EINVAL, "NULL");
    assert_fails(emberq_pop_batch(*state, NULL, 1, &(size_t){0}, 1, 0), EINVAL, "NULL");
    assert_fails(emberq_acquire_batch(*state, NULL, 1, 0), EINVAL, "NULL");
    assert_fails(emberq_keep(*state, NULL, 1), EINVAL, "NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        queue_test(open_creates_with_the_defaults),
        queue_test(info_tells_a_queue_from_the_one_that_replaces_it),
        queue_test(create_repeats_only_with_the_same_settings),
        queue_test(bad_names_and_folders_are_explained),
        queue_test(options_may_be_older_or_newer),
        queue_test(list_describes_queues_and_their_clients),
        queue_test(a_long_backlog_is_counted_and_purged),
        queue_test(control_passes_json_through),
        queue_test(no_call_takes_null_for_a_place),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
