/*
 * Two kernels on one port at the same time. This is built with today's headers and library, and
 * again with the release's, whose ports have no extras.
 */
#include <stdio.h>

#include "released/side.h"

#define RELEASE "0.1.0"
#define SMALL_RING 65536U /* less than either kernel pushes */

static struct side sides[2];
static emberq_stream streams[2];
static struct tally tally;
static struct side_job job;
static uint32_t *running;
static emberq *queue;
static emberq_port *port;

/* Returns once both kernels run. Neither can end before the host does its part. */
static void start_kernels(int direction)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    void *flags = NULL;

    options.ring_size = SMALL_RING;
    options.flags = EMBERQ_FRESH;
    assert_int_equal(emberq_create("q", &options), 0);
    assert_int_equal(emberq_open(&queue, "q", NULL), 0);
    assert_int_equal(emberq_port_open(&port, "q", direction, NULL), 0);
    memset(&tally, 0, sizeof tally);
    running = (uint32_t *)rig_map(&flags, 2 * sizeof *running);
    job.port = emberq_port_gpu(port);
    job.tally = (struct tally *)rig_upload(&tally, sizeof tally);

    for (uint32_t i = 0; i < 2; i++) {
        assert_done(sides[i].load());
        assert_done(emberq_stream_create(&streams[i]));
    }
    for (uint32_t i = 0; i < 2; i++) {
        job.running = (uint32_t *)flags + i;
        job.first_sender = i * SIDE_THREADS;
        assert_done(sides[i].launch(streams[i], direction, &job));
    }
    for (uint32_t i = 0; i < 2; i++)
        wait_until(__atomic_load_n(&running[i], __ATOMIC_ACQUIRE));
}

static void end_with_nothing_left(void)
{
    struct note note;

    for (uint32_t i = 0; i < 2; i++) {
        assert_done(emberq_stream_wait(streams[i]));
        emberq_stream_destroy(streams[i]);
    }
    rig_collect(&tally, job.tally, sizeof tally);
    rig_unmap(running);
    emberq_port_close(port);
    assert_int_equal(tally.failures, 0);
    assert_int_equal(emberq_seal(queue), 0);
    assert_int_equal(emberq_pop(queue, &note, sizeof note, NULL, PATIENCE), -EPIPE);
    emberq_close(queue);
}

static void share_a_push_port(void)
{
    uint32_t next_round[SENDERS] = {0};

    start_kernels(EMBERQ_PUSH);
    for (uint32_t i = 0; i < SENDERS * ROUNDS; i++) {
        struct note note;
        size_t size = 0;

        assert_int_equal(emberq_pop(queue, &note, sizeof note, &size, PATIENCE), 0);
        assert_true(note_is_whole(&note, size, job.all_short));
        assert_int_equal(note.round, next_round[note.sender]++);
    }
    end_with_nothing_left();
}

static void share_a_pop_port(void)
{
    start_kernels(EMBERQ_POP);
#ifdef RELEASED
    assert_int_equal(job.port.salt, 0);
#else
    assert_int_not_equal(job.port.salt & ~EMBERQ_EXTRA_FLAGS, 0);
#endif
    for (uint32_t i = 0; i < SENDERS * ROUNDS; i++) {
        struct note note;
        uint32_t size = note_write(&note, i % SENDERS, i / SENDERS, job.all_short);

        assert_int_equal(emberq_push(queue, &note, size, PATIENCE), 0);
    }
    end_with_nothing_left();
    for (uint32_t i = 0; i < SENDERS * ROUNDS; i++)
        assert_int_equal(tally.arrivals[i % SENDERS][i / SENDERS], 1);
}

static void with_both_kinds_of_size(void (*test)(void), struct side first, struct side second)
{
    sides[0] = first;
    sides[1] = second;
    for (job.all_short = 0; job.all_short < 2; job.all_short++)
        test();
}

static void each_part_is_of_the_version_that_it_should_be(void **state)
{
    (void)state;
    assert_string_equal(released_side().version, RELEASE);
    assert_string_not_equal(current_side().version, RELEASE);
#ifdef RELEASED
    assert_string_equal(emberq_version(), RELEASE);
#else
    assert_string_equal(emberq_version(), current_side().version);
#endif
}

static void an_old_and_a_new_kernel_share_a_push_port(void **state)
{
    (void)state;
    with_both_kinds_of_size(share_a_push_port, released_side(), current_side());
}

static void an_old_and_a_new_kernel_share_a_pop_port(void **state)
{
    (void)state;
    with_both_kinds_of_size(share_a_pop_port, released_side(), current_side());
}

static void new_kernels_have_a_port_to_themselves(void **state)
{
    (void)state;
    with_both_kinds_of_size(share_a_push_port, current_side(), current_side());
    with_both_kinds_of_size(share_a_pop_port, current_side(), current_side());
}

#ifndef RELEASED
/* How many short notes get from a side's kernel into a queue whose records have `size` bytes. */
static uint32_t notes_let_through(struct side side, size_t size)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    uint32_t count = 0;
    struct note note;
    char type[128];
    void *flag = NULL;

    snprintf(type, sizeof type,
             "{\"size\":%zu,\"fields\":[{\"name\":\"a\",\"type\":\"int8\",\"offset\":0}]}", size);
    options.ring_size = 8 * SMALL_RING;
    options.flags = EMBERQ_FRESH;
    options.record_type = type;
    assert_int_equal(emberq_create("q", &options), 0);
    assert_int_equal(emberq_open(&queue, "q", NULL), 0);
    assert_int_equal(emberq_port_open(&port, "q", EMBERQ_PUSH, NULL), 0);
    running = (uint32_t *)rig_map(&flag, sizeof *running);

    struct side_job alone = {emberq_port_gpu(port), (struct tally *)rig_allocate(sizeof tally),
                             (uint32_t *)flag, 0, 1};

    assert_done(side.load());
    assert_done(side.launch(stream, EMBERQ_PUSH, &alone));
    rig_collect(&tally, alone.tally, sizeof tally);
    rig_unmap(running);
    emberq_port_close(port);
    for (; emberq_pop(queue, &note, sizeof note, &size, 0) == 0; count++)
        assert_true(note_is_whole(&note, size, 1));
    emberq_close(queue);
    return count;
}

static void a_record_type_stops_only_an_old_kernel_s_larger_messages(void **state)
{
    size_t size = sizeof(struct short_note);

    (void)state;
    assert_int_equal(notes_let_through(released_side(), size - 1), 0);
    assert_int_equal(notes_let_through(released_side(), size), SIDE_THREADS * ROUNDS);
    assert_int_equal(notes_let_through(released_side(), size + 1), SIDE_THREADS * ROUNDS);
    assert_int_equal(notes_let_through(current_side(), size + 1), 0);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_is_of_the_version_that_it_should_be),
        cmocka_unit_test(an_old_and_a_new_kernel_share_a_push_port),
        cmocka_unit_test(an_old_and_a_new_kernel_share_a_pop_port),
        cmocka_unit_test(new_kernels_have_a_port_to_themselves),
#ifndef RELEASED
        cmocka_unit_test(a_record_type_stops_only_an_old_kernel_s_larger_messages),
#endif
    };

    return rig_main(tests, COUNT(tests), 1);
}
