/* Work that must not grow with what else is in a queue. It is counted, and not timed. */
#include "api/handle.h"
#include "checks.h"
#include "daemon/bare_port.h"

#define KEPT 16384

static emberq_message kept[KEPT];

static void keep_one(emberq *queue, emberq_message *message)
{
    assert_int_equal(emberq_push(queue, "12345678", 8, 0), 0);
    assert_int_equal(emberq_acquire(queue, message, 0), 0);
    assert_int_equal(emberq_keep(queue, message, 1), 0);
}

static void keep_many(emberq *queue, int count)
{
    for (int i = 0; i < count; i++)
        keep_one(queue, &kept[i]);
}

static void nack_and_acquire(emberq *queue, emberq_message *message)
{
    const void *data = message->data;

    assert_int_equal(emberq_nack(queue, message), 0);
    assert_int_equal(emberq_acquire(queue, message, 0), 0);
    assert_ptr_equal(message->data, data);
}

/* A search notes where it began. */
static void assert_no_search_follows(emberq *queue, emberq_message *message)
{
    struct sources *sources = &queue->reader.sources;

    nack_and_acquire(queue, message);
    for (size_t i = 0; i < EMBERQ_REGIONS - EMBERQ_RINGS; i++)
        sources->trails[i].search.first = 0;
    nack_and_acquire(queue, message);

    emberq *passer_by = open_again();

    assert_drains_as(passer_by, "");
    emberq_close(passer_by);
    assert_stat(held, KEPT + 1); /* the daemon has seen it leave */
    nack_and_acquire(queue, message);
    for (size_t i = 0; i < EMBERQ_REGIONS - EMBERQ_RINGS; i++)
        assert_int_equal(sources->trails[i].search.first, 0);
}

static void neither_a_nack_nor_a_close_starts_a_search_of_the_trays(void **state)
{
    emberq_message held;

    keep_many(*state, KEPT);
    push_letters(*state, "a");
    assert_int_equal(emberq_acquire(*state, &held, 0), 0);
    assert_no_search_follows(*state, &held);
    assert_no_search_follows(*state, &kept[KEPT / 2]);
    assert_no_search_follows(*state, &kept[0]);
}

static void small_kept_messages_take_little_memory(void **state)
{
    emberq_stats *stats;

    keep_many(*state, KEPT);
    assert_int_equal(emberq_stat(&stats, NAME, NULL), 0);
    assert_uint_in_range(stats->memory, KEPT * 56, KEPT * 256);
    emberq_stats_free(stats);
}

static void a_nearly_full_tray_is_not_collected_for_each_keep(void **state)
{
    emberq *queue = *state;
    emberq_message message;
    int collections = 0;

    /* Trays double, so this leaves one slot in all. */
    keep_many(queue, KEPT - 64 - 1);

    struct filler *largest = queue->fillers;

    for (int i = 0; i < 100; i++) {
        largest->bytes = 0; /* which a collection counts again */
        keep_one(queue, &message);
        collections += largest->bytes != 0;
        assert_int_equal(emberq_ack(queue, &message), 0);
    }
    assert_uint_in_range(collections, 1, 2);
}

static void memory_follows_what_is_kept_and_not_what_has_passed(void **state)
{
    static const char large[MAX_MESSAGE];
    emberq_message message;
    emberq_stats *stats;

    for (int i = 0; i < KEPT; i++) {
        keep_one(*state, &kept[i]);
        assert_int_equal(emberq_push(*state, large, sizeof large, 0), 0);
        assert_int_equal(emberq_acquire(*state, &message, 0), 0);
        assert_int_equal(emberq_keep(*state, &message, 1), 0);
        assert_int_equal(emberq_ack(*state, &message), 0);
    }
    assert_int_equal(emberq_stat(&stats, NAME, NULL), 0);
    assert_uint_in_range(stats->memory, KEPT * 56, KEPT * 512);
    emberq_stats_free(stats);
}

static void stat_reads_only_so_much_of_overwritten_holds(void **state)
{
    emberq *queue = open_fresh(4 << 20, 1);
    struct emberq_shared *shared = queue->file.shared;
    uint64_t head = shared->counters[0].head;
    uint32_t last = 100;

    (void)state;
    fill(queue, 0);
    for (uint32_t hold = 1; hold <= last; hold++) {
        shared->holds[hold].start = head + (hold == last) * position_span(0);
        shared->holds[hold].claim = claim_word(0, shared->counters[0].tail, EMBERQ_CLAIM_WON);
        shared->holds[hold].owner = hold == last ? queue->reader.holdings.who : EMBERQ_SEATS + 1;
    }
    shared->holds_used = last + 1;
    assert_stat(held, 0);
    emberq_close(queue);
}

static void readers_that_take_once_serve_every_ring(void **state)
{
    struct bare_port port;
    int from_port = 0;

    assert_int_equal(bare_port_open(&port, NAME, EMBERQ_PUSH, RING), 0);
    for (int i = 0; i < 10; i++) {
        push_letters(*state, "h");
        bare_port_push(&port, "p");
    }
    for (int i = 0; i < 10; i++) {
        emberq *once = open_again();
        char letter;

        assert_int_equal(emberq_pop(once, &letter, 1, NULL, 0), 0);
        from_port += letter == 'p';
        emberq_close(once);
    }
    assert_int_equal(from_port, 5);
    emberq_port_close(port.port);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        queue_test(neither_a_nack_nor_a_close_starts_a_search_of_the_trays),
        queue_test(small_kept_messages_take_little_memory),
        queue_test(a_nearly_full_tray_is_not_collected_for_each_keep),
        queue_test(memory_follows_what_is_kept_and_not_what_has_passed),
        cmocka_unit_test(stat_reads_only_so_much_of_overwritten_holds),
        queue_test(readers_that_take_once_serve_every_ring),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
