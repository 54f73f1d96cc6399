/*
 * The device's half of the protocol, with the test playing the host on a ring or a tray of its own.
 * That reaches states which a real feeder passes through too quickly, and both start near the wrap.
 */
#include "kernels/calls.h"

#define RING 4096U
#define SLOTS 64U
#define SALT 0x1234567800000002UL
#define NEAR_WRAP_POSITION (0 - EMBERQ_POSITION(48))
#define NEAR_WRAP_TICKET (0 - 3UL)

#define PUT(word, value) emberq_atomic_store(word, value, EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM)
#define GET(word) emberq_atomic_load(word, EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM)

struct region {
    emberq_u64 data[SLOTS * (CALL_BYTES + 64) / 8];
    emberq_u64 level;
    emberq_u64 largest;
    int status;
};

struct side {
    struct region *region;
    emberq_gpu gpu;
};

static struct side side_open(uint32_t direction)
{
    struct side side;
    void *address = NULL;

    memset(&side, 0, sizeof side);
    side.region = (struct region *)rig_map(&address, sizeof *side.region);
    side.gpu.layout = EMBERQ_LAYOUT_VERSION;
    side.gpu.direction = direction;
    side.gpu.data = (emberq_u64)address;
    side.gpu.state = (emberq_u64)rig_allocate(EMBERQ_GPU_STATE_SIZE);
    side.gpu.level = side.gpu.data + offsetof(struct region, level);
    side.gpu.status = side.gpu.data + offsetof(struct region, status);
    side.gpu.base = direction == EMBERQ_PUSH ? NEAR_WRAP_POSITION : NEAR_WRAP_TICKET;
    side.gpu.size = direction == EMBERQ_PUSH ? RING : SLOTS;
    side.gpu.salt = direction == EMBERQ_PUSH ? SALT : 0;
    side.gpu.max_message = CALL_BYTES;
    side.gpu.arena = direction == EMBERQ_POP ? SLOTS * CALL_BYTES : 0;
    side.region->level = side.gpu.base;
    for (uint32_t i = 0; direction == EMBERQ_POP && i < SLOTS; i++)
        ((struct emberq_entry *)side.region->data)[i].ticket = side.gpu.base - SLOTS;
    return side;
}

static void side_close(struct side side)
{
    emberq_device_free((void *)side.gpu.state);
    rig_unmap(side.region);
}

static struct emberq_record *record_at(struct side side, emberq_u64 position)
{
    return (struct emberq_record *)((char *)side.region->data + EMBERQ_BYTES(position) % RING);
}

/* Checks and frees the oldest record, which came from calls[], and returns its stamp's kind. */
static emberq_u64 ring_take(struct side side)
{
    emberq_u64 position = side.region->level;
    struct emberq_record *record = record_at(side, position);

    wait_until((GET(&record->stamp) ^ position ^ SALT) <= EMBERQ_STAMP_INNER);

    const struct call *call = &calls[*(unsigned char *)(record + 1)];
    emberq_u64 kind = record->stamp ^ position ^ SALT;

    assert_int_equal(record->shape, EMBERQ_SHAPE(call->capacity, EMBERQ_SPAN(call->capacity)));
    assert_memory_equal(record + 1, call->bytes + call->skew, call->capacity);
    PUT(&side.region->level, position + EMBERQ_POSITION(EMBERQ_SPAN(call->capacity)));
    return kind;
}

static struct emberq_entry *entry_of(struct side side, emberq_u64 ticket)
{
    return (struct emberq_entry *)side.region->data + ticket % SLOTS;
}

static emberq_u64 mark_of(struct side side, uint32_t index)
{
    emberq_u64 ticket = side.gpu.base + index;
    emberq_u64 mark = GET(&side.region->data[EMBERQ_TRAY_MARKS(SLOTS) / 8 + ticket % SLOTS]);

    return mark ? mark ^ ticket << 2 : 0;
}

/* Issues a ticket for the bytes `first`, `first` + 1... */
static void tray_put(struct side side, uint32_t size, unsigned char first)
{
    emberq_u64 ticket = side.region->level;
    struct emberq_entry *entry = entry_of(side, ticket);
    unsigned char *arena = (unsigned char *)side.region->data + EMBERQ_TRAY_ARENA(SLOTS);

    entry->owner = 4UL << 32 | 1;
    entry->offset = ticket % SLOTS * CALL_BYTES;
    entry->size = size;
    for (uint32_t i = 0; i < size; i++)
        arena[entry->offset + i] = (unsigned char)(first + i);
    PUT(&entry->ticket, ticket);
    if (size > side.region->largest)
        PUT(&side.region->largest, size);
    PUT(&side.region->level, ticket + 1);
}

static void a_wave_publishes_with_one_stamp_and_wraps_by_record(void **state)
{
    struct side side = side_open(EMBERQ_PUSH);

    (void)state;
    calls_prepare(PUSH, side.gpu, 0, 0);
    for (uint32_t i = 0; i < device.wave_width; i++)
        calls[i].capacity = 33 + i % 16; /* the first runs on into the overhang */
    calls[0].capacity = 48;
    calls_run(device.wave_width);
    for (uint32_t i = 0; i < device.wave_width; i++)
        assert_int_equal(ring_take(side), i == 0 ? EMBERQ_STAMP_LEAD : EMBERQ_STAMP_INNER);
    side_close(side);
}

static void every_size_and_alignment_is_pushed_exactly(void **state)
{
    struct side side = side_open(EMBERQ_PUSH);

    (void)state;
    for (uint32_t from = 1; from < CALL_BYTES; from += 250) {
        calls_prepare(PUSH, side.gpu, 0, 0);
        for (uint32_t i = 0; i < MAX_CALLS; i++) {
            calls[i].timeout = PATIENCE;
            calls[i].skew = i % 16;
            calls[i].capacity = from + i / 16 + i % 3 * 4;
            for (uint32_t at = 1; at < calls[i].capacity; at++)
                calls[i].bytes[calls[i].skew + at] = (unsigned char)rig_hash(i, at);
        }
        calls_start(MAX_CALLS);
        for (uint32_t i = 0; i < MAX_CALLS; i++)
            ring_take(side);
        calls_finish();
        assert_int_equal(calls_with(0), MAX_CALLS);
    }
    side_close(side);
}

static void timeout_0_fills_the_ring_exactly_and_leaves_no_hole(void **state)
{
    struct side side = side_open(EMBERQ_PUSH);

    (void)state;
    for (int lap = 0; lap < 5; lap++) {
        calls_prepare(PUSH, side.gpu, 16, lap ? 0 : 5 * MILLISECOND);
        calls_run(MAX_CALLS);

        uint32_t pushed = calls_with(0);

        if (lap)
            assert_int_equal(pushed, RING / 32);
        assert_int_equal(calls_with(lap ? -EAGAIN : -ETIMEDOUT), MAX_CALLS - pushed);
        for (uint32_t i = 0; i < pushed; i++)
            ring_take(side);
    }
    side_close(side);
}

static void a_port_outlives_a_whole_cycle_of_positions(void **state)
{
    struct side side = side_open(EMBERQ_PUSH);
    struct emberq_port_state aged;

    (void)state;
    memset(&aged, 0, sizeof aged);
    aged.taken = aged.granted = EMBERQ_BYTES(~0UL) + 1 - RING;
    side.region->level += EMBERQ_POSITION(aged.taken);
    assert_done(emberq_stream_copy(stream, (void *)side.gpu.state, &aged, sizeof aged));
    calls_prepare(PUSH, side.gpu, 100, PATIENCE);
    calls_start(MAX_CALLS);
    for (uint32_t i = 0; i < MAX_CALLS; i++)
        ring_take(side);
    calls_finish();
    assert_int_equal(calls_with(0), MAX_CALLS);
    side_close(side);
}

static void results_are_per_lane(void **state)
{
    static const int expected[] = {-EAGAIN, 0, -EMSGSIZE, -EPROTO, -EINVAL, -ETIMEDOUT, 0, -EIDRM};
    struct side tight = side_open(EMBERQ_PUSH);
    struct side roomy = side_open(EMBERQ_PUSH);
    struct side deleted = side_open(EMBERQ_PUSH);

    (void)state;
    tight.region->level -= EMBERQ_POSITION(RING - 64); /* an earlier port's records are unread */
    deleted.region->status = EIDRM;
    calls_prepare(PUSH, tight.gpu, 100, 0);
    calls[1].capacity = 48;
    calls[2].capacity = CALL_BYTES + 1;
    calls[3].port.layout++;
    calls[4].port.direction = EMBERQ_POP;
    calls[5].timeout = MILLISECOND;
    calls[6].port = roomy.gpu;
    calls[7].port = deleted.gpu;
    calls_run(COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_int_equal(calls[i].result, expected[i]);
    assert_int_equal(ring_take(roomy), EMBERQ_STAMP_LEAD);
    side_close(tight);
    side_close(roomy);
    side_close(deleted);
}

static void a_full_ring_holds_up_no_other_lane_s_ring(void **state)
{
    struct side full = side_open(EMBERQ_PUSH);
    struct side roomy = side_open(EMBERQ_PUSH);

    (void)state;
    full.region->level -= EMBERQ_POSITION(RING);
    calls_prepare(PUSH, full.gpu, 8, PATIENCE);
    calls[1].port = roomy.gpu;
    calls_start(2);
    ring_take(roomy);
    PUT(&full.region->status, ECANCELED);
    calls_finish();
    assert_int_equal(calls[0].result, -ECANCELED);
    side_close(full);
    side_close(roomy);
}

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
        assert_int_equal(mark_of(side, i), i == 5 ? EMBERQ_MARK_ACK : 0);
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
    assert_int_equal(mark_of(side, 2) | mark_of(side, 3), 0);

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wave_publishes_with_one_stamp_and_wraps_by_record),
        cmocka_unit_test(every_size_and_alignment_is_pushed_exactly),
        cmocka_unit_test(timeout_0_fills_the_ring_exactly_and_leaves_no_hole),
        cmocka_unit_test(a_port_outlives_a_whole_cycle_of_positions),
        cmocka_unit_test(results_are_per_lane),
        cmocka_unit_test(a_full_ring_holds_up_no_other_lane_s_ring),
        cmocka_unit_test(marks_say_what_became_of_each_ticket),
        cmocka_unit_test(void_tickets_are_passed_over_even_at_timeout_0),
        cmocka_unit_test(every_size_and_alignment_is_popped_exactly),
        cmocka_unit_test(a_message_that_does_not_fit_keeps_its_ticket),
        cmocka_unit_test(a_misfit_that_overtakes_the_check_is_handed_back),
        cmocka_unit_test(an_entry_that_points_outside_the_tray_is_refused),
        cmocka_unit_test(the_status_ends_waits_once_the_tray_is_empty),
        cmocka_unit_test(lanes_with_different_trays_and_timeouts_return_together),
    };

    return rig_main(tests, COUNT(tests), 0);
}
