/* A kernel's pops and acquires, as the tray sees them. */
#include <pthread.h>

#include "kernels/side.h"

static void marks_say_what_became_of_each_ticket(void **state)
{
    static const enum verb verbs[] = {HOLD, ACK, NACK, POP};
    static const emberq_u64 marks[] = {EMBERQ_MARK_TAKEN, EMBERQ_MARK_ACK, EMBERQ_MARK_NACK,
                                       EMBERQ_MARK_ACK};
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    for (uint32_t i = 0; i < COUNT(verbs); i++) {
        tray_put(side, 5, (unsigned char)(70 + i));
        calls_prepare(verbs[i], side.gpu, 5, 0);
        calls_run(1);
        assert_int_equal(calls[0].bytes[0], 70 + i);
        assert_int_equal(calls[0].deliveries, verbs[i] == POP ? 0 : 5);
        assert_int_equal(mark_of(side, i), marks[i]);
    }
    side_close(side);
}

static void void_tickets_are_passed_over_even_at_timeout_0(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    side.region->level += 5;
    tray_put(side, 1, 9);
    calls_prepare(ACK, side.gpu, 0, 0);
    calls_run(2);
    assert_int_equal(calls_with(0), 1);
    assert_int_equal(calls_with(-EAGAIN), 1);
    for (uint32_t i = 0; i < 6; i++)
        assert_int_equal(mark_of(side, i), i == 5 ? EMBERQ_MARK_ACK : NO_MARK);
    side_close(side);
}

static void every_size_and_alignment_is_popped_exactly(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    for (uint32_t from = 0; from < CALL_BYTES; from += 240) {
        calls_prepare(POP, side.gpu, CALL_BYTES, 0);
        for (uint32_t i = 0; i < SLOTS; i++) {
            tray_put(side, from + i, (unsigned char)(from + i));
            calls[i].skew = i % 2 * (i / 2 % 16);
        }
        calls_run(SLOTS);
        assert_int_equal(calls_with(0), SLOTS);
        for (uint32_t i = 0; i < SLOTS; i++) {
            for (uint32_t at = 0; at < sizeof calls[i].bytes; at++) {
                uint32_t index = at - calls[i].skew;

                assert_int_equal(
                    calls[i].bytes[at],
                    (unsigned char)(index < calls[i].size ? calls[i].size + index : i));
            }
        }
    }
    side_close(side);
}

static void a_message_that_does_not_fit_keeps_its_ticket(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    for (uint32_t i = 0; i < 4; i++)
        tray_put(side, i == 2 ? 300 : 8, 0);
    calls_prepare(POP, side.gpu, 8, PATIENCE);
    calls_run(4);
    assert_true(calls[0].result == 0 && calls[1].result == 0 && calls[3].result == -EAGAIN);
    assert_int_equal(calls[2].result, -EMSGSIZE);
    assert_int_equal(calls[2].size, 300);
    assert_true(mark_of(side, 2) == NO_MARK && mark_of(side, 3) == NO_MARK);

    calls_prepare(POP, side.gpu, 8, 0);
    calls[0].capacity = 300;
    calls_run(3);
    assert_true(calls[0].size == 300 && calls[1].size == 8 && calls[2].result == -EAGAIN);
    assert_int_equal(calls_with(0), 2);
    side_close(side);
}

static void a_misfit_that_overtakes_the_check_is_handed_back(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    tray_put(side, 8, 0);
    tray_put(side, 300, 0);
    side.region->largest = 8;
    calls_prepare(POP, side.gpu, 8, 0);
    calls_run(1); /* it brings the credit for both */
    calls_run(1);
    assert_int_equal(calls[0].result, -EMSGSIZE);
    assert_int_equal(mark_of(side, 1), EMBERQ_MARK_NACK);
    side_close(side);
}

static void an_entry_that_points_outside_the_tray_is_refused(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    for (uint32_t i = 0; i < 3; i++)
        tray_put(side, 32, 0);
    memset(side.region->cells, 0, sizeof side.region->cells);
    entry_of(side, side.gpu.base)->size = 1UL << 32;
    entry_of(side, side.gpu.base + 1)->offset = SLOTS * CALL_BYTES - 16;
    entry_of(side, side.gpu.base + 2)->offset = 0 - 16UL;
    calls_prepare(POP, side.gpu, CALL_BYTES, 0);
    calls_run(3);
    assert_int_equal(calls_with(-EBADMSG), 3);
    side_close(side);
}

static void the_status_ends_waits_once_the_tray_is_empty(void **state)
{
    static const int statuses[] = {ECANCELED, EIDRM, EBADMSG, EPIPE, EAGAIN};
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    for (size_t i = 0; i < COUNT(statuses); i++) {
        side.region->status = 0;
        calls_prepare(ACK, side.gpu, 0, PATIENCE);
        calls_start(MAX_CALLS);
        PUT(&side.region->status, statuses[i]);
        calls_finish();
        assert_int_equal(calls_with(-statuses[i]), MAX_CALLS);

        tray_put(side, 1, 0);
        calls_run(1);
        assert_int_equal(calls[0].result, 0);
    }
    side_close(side);
}

static int flickers;

static void *flicker(void *status)
{
    for (int is_set = 0; __atomic_load_n(&flickers, __ATOMIC_RELAXED); is_set = !is_set)
        PUT((int *)status, is_set ? ECANCELED : 0);
    return NULL;
}

/* The host back end's lanes take turns, so the status can change between two of them. */
static void all_lanes_of_a_wave_see_one_status(void **state)
{
    pthread_t thread;
    uint32_t runs = 0;

    (void)state;
    if (device.is_gpu)
        skip();

    struct side side = side_open(EMBERQ_POP);

    PUT(&flickers, 1);
    assert_int_equal(pthread_create(&thread, NULL, flicker, &side.region->status), 0);
    do {
        calls_prepare(ACK, side.gpu, 0, PATIENCE);
        calls_run(MAX_CALLS);
    } while (calls_with(-ECANCELED) == MAX_CALLS && ++runs < 20);
    PUT(&flickers, 0);
    pthread_join(thread, NULL);
    assert_int_equal(calls_with(-ECANCELED), MAX_CALLS);
    side_close(side);
}

static void lanes_with_different_trays_and_timeouts_return_together(void **state)
{
    struct side idle = side_open(EMBERQ_POP);
    struct side busy = side_open(EMBERQ_POP);

    (void)state;
    calls_prepare(ACK, idle.gpu, 0, PATIENCE);
    calls[1].port = busy.gpu;
    calls_start(3);
    tray_put(busy, 1, 0);
    calls_finish();
    assert_true(calls[0].result == -EAGAIN && calls[1].result == 0 && calls[2].result == -EAGAIN);

    calls[2].timeout = MILLISECOND;
    calls_run(3);
    assert_int_equal(calls[2].result, -ETIMEDOUT);
    assert_int_equal(calls_with(-EAGAIN), 2);

    calls[0].port.layout++;
    calls[1].port.direction = EMBERQ_PUSH;
    calls_run(2);
    assert_true(calls[0].result == -EPROTO && calls[1].result == -EINVAL);
    side_close(idle);
    side_close(busy);
}

static void assert_popped(uint32_t lane, uint32_t size, unsigned char first)
{
    assert_int_equal(calls[lane].result, 0);
    assert_int_equal(calls[lane].size, size);
    for (uint32_t at = 0; at < size; at++)
        assert_int_equal(calls[lane].bytes[at], (unsigned char)(first + at));
}

static void a_short_message_comes_from_its_cell_alone(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    for (uint32_t size = 0; size <= EMBERQ_CELL_BYTES; size++)
        tray_put(side, size, 1);
    memset(side.region->data, 0, sizeof side.region->data);
    calls_prepare(POP, side.gpu, EMBERQ_CELL_BYTES, 0);
    for (uint32_t size = 0; size <= EMBERQ_CELL_BYTES; size++) {
        calls_run(1);
        assert_popped(0, size, 1);
    }
    side_close(side);
}

/* Each word in turn has a bit flipped, or is still that of the lap before. */
static void a_damaged_or_stale_cell_is_passed_over(void **state)
{
    const uint32_t words = 2 * (1 + EMBERQ_CELL_CHUNKS);
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    calls_prepare(POP, side.gpu, EMBERQ_CELL_BYTES, 0);
    for (uint32_t lap = 0; lap < 4; lap++) {
        for (uint32_t i = 0; i < SLOTS; i++) {
            emberq_u64 *word = &cell_part(side, i % words / 2, i)->low + i % 2;
            emberq_u64 stale = *word;

            tray_put(side, EMBERQ_CELL_BYTES - lap, (unsigned char)lap);
            *word = lap % 2 ? stale : *word ^ 1UL << rig_hash(lap, i) % 64;
        }
        calls_run(SLOTS);
        for (uint32_t i = 0; i < SLOTS; i++)
            assert_popped(i, EMBERQ_CELL_BYTES - lap, (unsigned char)lap);
    }
    side_close(side);
}

static void a_whole_cell_of_an_earlier_lap_does_not_serve_a_void_ticket(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    for (uint32_t i = 0; i < SLOTS; i++)
        tray_put(side, 8, 0);
    calls_prepare(POP, side.gpu, 8, 0);
    calls_run(SLOTS);
    assert_int_equal(calls_with(0), SLOTS);
    side.region->level += SLOTS;
    calls_run(SLOTS);
    assert_int_equal(calls_with(-EAGAIN), SLOTS);
    side_close(side);
}

static void a_level_with_a_damaged_upper_half_gives_errors_and_no_hang(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    tray_put(side, 8, 0);
    side.region->level += 1UL << 40;
    calls_prepare(POP, side.gpu, 8, 0);
    calls_run(1);
    assert_int_equal(calls[0].result, 0);
    side.region->level -= 1UL << 40;
    tray_put(side, 8, 0);
    calls_run(1);
    assert_int_equal(calls[0].result, 0);
    calls_run(1);
    assert_int_equal(calls[0].result, -EBADMSG);
    side_close(side);
}

static void a_cell_counts_only_once_its_ticket_is_issued(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    tray_put(side, 8, 0);
    side.region->level--;
    calls_prepare(POP, side.gpu, 8, 0);
    calls_run(1);
    assert_int_equal(calls[0].result, -EAGAIN);
    side_close(side);
}

static void a_recalled_message_is_returned_and_the_next_is_taken(void **state)
{
    struct side side = side_open(EMBERQ_POP);

    (void)state;
    for (uint32_t i = 0; i < 3; i++)
        tray_put(side, i ? 100 : 8, (unsigned char)i);
    for (uint32_t i = 0; i < 2; i++)
        cell_part(side, EMBERQ_PLANE_HEADS, i)->low ^= ~0UL;
    calls_prepare(POP, side.gpu, 100, 0);
    calls_run(1);
    assert_popped(0, 100, 2);
    for (uint32_t i = 0; i < 3; i++)
        assert_int_equal(mark_of(side, i), i < 2 ? EMBERQ_MARK_RETURNED : EMBERQ_MARK_ACK);
    side_close(side);
}

static void a_wave_relies_only_on_a_look_that_began_after_it_asked(void **state)
{
    static struct emberq_port_state port;
    emberq_u32 first = 0, second = 0, third = 0;

    (void)state;
    port.looks = 0 - 2 * EMBERQ_LOOK_STEP; /* its 32 bits are about to wrap */
    assert_int_equal(emberq_look_begin(&port, (emberq_u32)port.looks, &first), EMBERQ_LOOK_MINE);
    assert_int_equal(emberq_look_begin(&port, (emberq_u32)port.looks, &second),
                     EMBERQ_LOOK_AWAITED);
    emberq_look_end(&port, 0, first);
    assert_int_equal(emberq_look_begin(&port, (emberq_u32)port.looks, &third), EMBERQ_LOOK_MINE);
    assert_int_equal(emberq_look_begin(&port, (emberq_u32)port.looks, &second),
                     EMBERQ_LOOK_AWAITED);
    emberq_look_end(&port, 0, third);
    assert_int_equal(emberq_look_begin(&port, (emberq_u32)port.looks, &first), EMBERQ_LOOK_MINE);
    assert_int_equal(emberq_look_begin(&port, (emberq_u32)port.looks, &second), EMBERQ_LOOK_RECENT);
}

/* The state is that of a kernel which was cut off: in a look, or with credit in its hands. */
static void a_wave_that_never_comes_back_hangs_no_other(void **state)
{
    static const emberq_i64 timeouts[] = {0, 1};
    static struct emberq_port_state left;

    (void)state;
    for (uint32_t i = 0; i < 2 * COUNT(timeouts); i++) {
        struct side side = side_open(EMBERQ_POP);

        left.looks = i < 2 ? EMBERQ_LOOK_STEP : 0;
        left.granted = i < 2 ? 0 : 1;
        side.gpu.salt |= EMBERQ_EXTRA_BUSY_POLL;
        tray_put(side, 8, 0);
        assert_done(emberq_stream_copy(stream, (void *)side.gpu.state, &left, sizeof left));
        calls_prepare(POP, side.gpu, 8, timeouts[i % 2]);
        calls_run(1);
        assert_int_equal(calls[0].result, i < 2 ? 0 : i == 2 ? -EAGAIN : -ETIMEDOUT);
        side_close(side);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(marks_say_what_became_of_each_ticket),
        BOTH_WAYS(void_tickets_are_passed_over_even_at_timeout_0),
        BOTH_WAYS(every_size_and_alignment_is_popped_exactly),
        BOTH_WAYS(a_message_that_does_not_fit_keeps_its_ticket),
        BOTH_WAYS(a_misfit_that_overtakes_the_check_is_handed_back),
        BOTH_WAYS(an_entry_that_points_outside_the_tray_is_refused),
        BOTH_WAYS(the_status_ends_waits_once_the_tray_is_empty),
        WITH_CELLS(all_lanes_of_a_wave_see_one_status),
        BOTH_WAYS(lanes_with_different_trays_and_timeouts_return_together),
        WITH_CELLS(a_short_message_comes_from_its_cell_alone),
        WITH_CELLS(a_damaged_or_stale_cell_is_passed_over),
        WITH_CELLS(a_whole_cell_of_an_earlier_lap_does_not_serve_a_void_ticket),
        WITH_CELLS(a_level_with_a_damaged_upper_half_gives_errors_and_no_hang),
        WITH_CELLS(a_cell_counts_only_once_its_ticket_is_issued),
        WITH_CELLS(a_recalled_message_is_returned_and_the_next_is_taken),
        cmocka_unit_test(a_wave_relies_only_on_a_look_that_began_after_it_asked),
        WITH_CELLS(a_wave_that_never_comes_back_hangs_no_other),
    };

    return rig_main(tests, COUNT(tests), 0);
}
