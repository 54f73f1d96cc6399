/* The calls that take their size from a type. */
#include "kernels/side.h"

#define THREADS 50U

/* One for each way that a value can go: by bytes, words or chunks, and in a cell or too long. */
struct odd {
    unsigned char bytes[3];
};

struct __attribute__((aligned(16))) wide {
    uint64_t words[2];
};

struct full {
    uint32_t words[11];
};

struct longer {
    uint64_t words[8];
};

static const uint32_t sizes[] = {sizeof(struct odd), sizeof(struct wide), sizeof(struct full),
                                 sizeof(struct longer)};

struct job {
    emberq_gpu port;
    struct call *calls;
    uint32_t size;
};

/* The value lives in the lane's registers, as it would in a program. */
#define MAKE_CALL(type)                                                                            \
    if (job.size == sizeof(type)) {                                                                \
        type value;                                                                                \
                                                                                                   \
        memcpy(&value, call->bytes, sizeof value);                                                 \
        if (call->verb == PUSH)                                                                    \
            call->result = emberq_gpu_push_value(job.port, &value, call->timeout);                 \
        if (call->verb == POP)                                                                     \
            call->result = emberq_gpu_pop_value(job.port, &value, call->timeout);                  \
        memcpy(call->bytes, &value, sizeof value);                                                 \
    }

EMBERQ_KERNEL(pass_values, struct job, job)
{
    struct call *call = &job.calls[emberq_grid_thread()];

    MAKE_CALL(struct odd)
    MAKE_CALL(struct wide)
    MAKE_CALL(struct full)
    MAKE_CALL(struct longer)
}

static void values_start(struct side side, uint32_t size, uint32_t threads)
{
    struct job job = {side.gpu, (struct call *)rig_upload(calls, sizeof calls), size};

    device_calls = job.calls;
    rig_start(pass_values, 1, threads, &job);
}

static void values_run(struct side side, uint32_t size, uint32_t threads)
{
    values_start(side, size, threads);
    calls_finish();
}

static void any_subset_of_a_wave_pushes_its_values_exactly(void **state)
{
    struct side side = side_open(EMBERQ_PUSH);

    (void)state;
    for (uint32_t round = 0; round < 4 * COUNT(sizes); round++) {
        uint32_t size = sizes[round % COUNT(sizes)];
        uint32_t pushers = 0;

        calls_prepare(NOTHING, side.gpu, size, PATIENCE);
        for (uint32_t i = 0; i < MAX_CALLS; i++) {
            calls[i].verb = rig_hash(round, i) % (1 + round / 4 * 3) ? NOTHING : PUSH;
            pushers += calls[i].verb == PUSH;
            for (uint32_t at = 1; at < size; at++)
                calls[i].bytes[at] = (unsigned char)rig_hash(i, at);
        }
        values_start(side, size, MAX_CALLS);
        for (uint32_t i = 0; i < pushers; i++) {
            uint32_t thread = *ring_peek(side);

            assert_int_equal(calls[thread].verb, PUSH);
            calls[thread].verb = NOTHING;
            ring_take(side);
        }
        calls_finish();
        assert_int_equal(calls_with(0), pushers);
    }
    side_close(side);
}

static void a_value_over_the_queue_s_limit_is_refused(void **state)
{
    struct side side = side_open(EMBERQ_PUSH);

    (void)state;
    side.gpu.max_message = sizeof(struct wide) - 1;
    calls_prepare(PUSH, side.gpu, 0, PATIENCE);
    values_run(side, sizeof(struct wide), THREADS);
    assert_int_equal(calls_with(-EMSGSIZE), THREADS);
    side_close(side);
}

static void only_a_value_of_the_record_s_size_is_pushed(void **state)
{
    struct side side = side_open(EMBERQ_PUSH);

    (void)state;
    side.gpu.max_message = sizeof(struct wide);
    side.gpu.arena |= EMBERQ_EXTRA_ONE_SIZE;
    for (uint32_t kind = 0; kind < COUNT(sizes); kind++) {
        calls_prepare(PUSH, side.gpu, 0, PATIENCE);
        values_run(side, sizes[kind], 3);
        assert_int_equal(calls_with(sizes[kind] == sizeof(struct wide) ? 0 : -EMSGSIZE), 3);
    }
    side_close(side);
}

static void values_are_popped_exactly(void **state)
{
    (void)state;
    for (uint32_t kind = 0; kind < COUNT(sizes); kind++) {
        struct side side = side_open(EMBERQ_POP);
        unsigned char seen[THREADS] = {0};

        for (uint32_t i = 0; i < THREADS; i++)
            tray_put(side, sizes[kind], (unsigned char)i);
        calls_prepare(POP, side.gpu, 0, 0);
        values_run(side, sizes[kind], THREADS);
        assert_int_equal(calls_with(0), THREADS);
        for (uint32_t i = 0; i < THREADS; i++) {
            assert_int_equal(seen[calls[i].bytes[0] % THREADS]++, 0);
            for (uint32_t at = 0; at <= sizes[kind]; at++)
                assert_int_equal(calls[i].bytes[at], at < sizes[kind] ? calls[i].bytes[0] + at : i);
            assert_int_equal(mark_of(side, i), EMBERQ_MARK_ACK);
        }
        side_close(side);
    }
}

/* The first pop brings the credit for all, so later ones could draw their tickets unseen. */
static void a_message_of_another_size_stays_queued(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < 2 * COUNT(sizes); round++) {
        struct side side = side_open(EMBERQ_POP);
        uint32_t size = sizes[round / 2];
        uint32_t other = round % 2 ? size + 1 : size - 1;

        for (uint32_t i = 0; i < 5; i++)
            tray_put(side, i == 2 ? other : size, 100);
        calls_prepare(POP, side.gpu, 0, 0);
        values_run(side, size, 1);
        assert_int_equal(calls[0].result, 0);

        values_run(side, size, 3);
        assert_true(calls[0].result == 0 && calls[2].result == -EAGAIN);
        assert_true(calls[1].result == -EMSGSIZE && calls[1].bytes[0] == 1);
        assert_int_equal(mark_of(side, 2), NO_MARK);

        calls_prepare(POP, side.gpu, CALL_BYTES, 0);
        calls_run(1);
        assert_true(calls[0].result == 0 && calls[0].size == other);
        side_close(side);
    }
}

#ifndef EMBERQ_GPU_COMPILER
/* As in a template, the calls for two types are at one place in the source. */
EMBERQ_KERNEL(pop_two_types, struct job, job)
{
    struct call *call = &job.calls[emberq_grid_thread()];
    emberq_u64 lanes = emberq_wave_active();
    struct longer longer;
    struct wide wide;

    if (emberq_grid_thread() % 2)
        call->result = emberq_pop_value_among(lanes, call->port, &wide, EMBERQ_TYPE_OF(&wide), 0);
    else
        call->result =
            emberq_pop_value_among(lanes, call->port, &longer, EMBERQ_TYPE_OF(&longer), 0);
    emberq_block_sync();
}

static void lanes_with_two_types_can_meet_at_one_call(void **state)
{
    struct side sides[] = {side_open(EMBERQ_POP), side_open(EMBERQ_POP)};

    (void)state;
    calls_prepare(POP, sides[0].gpu, 0, 0);
    for (uint32_t i = 0; i < 8; i++) {
        calls[i].port = sides[i % 2].gpu;
        tray_put(sides[i % 2], i % 2 ? sizeof(struct wide) : sizeof(struct longer), 0);
    }

    struct job job = {sides[0].gpu, (struct call *)rig_upload(calls, sizeof calls), 0};

    rig_start(pop_two_types, 1, 8, &job);
    rig_collect(calls, job.calls, sizeof calls);
    assert_int_equal(calls_with(0), 8);
    side_close(sides[0]);
    side_close(sides[1]);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_subset_of_a_wave_pushes_its_values_exactly),
        cmocka_unit_test(a_value_over_the_queue_s_limit_is_refused),
        cmocka_unit_test(only_a_value_of_the_record_s_size_is_pushed),
        BOTH_WAYS(values_are_popped_exactly),
        BOTH_WAYS(a_message_of_another_size_stays_queued),
#ifndef EMBERQ_GPU_COMPILER
        cmocka_unit_test(lanes_with_two_types_can_meet_at_one_call),
#endif
    };

    return rig_main(tests, COUNT(tests), 0);
}
