/* A kernel's pushes, as the ring sees them. */
#include "kernels/side.h"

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

/* They need more room than the ring has, so it is drained meanwhile. */
static void assert_all_calls_push(struct side side)
{
    calls_start(MAX_CALLS);
    for (uint32_t i = 0; i < MAX_CALLS; i++)
        ring_take(side);
    calls_finish();
    assert_int_equal(calls_with(0), MAX_CALLS);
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
        assert_all_calls_push(side);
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
    assert_all_calls_push(side);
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

#define MAX_PART 90U

struct parts {
    emberq_gpu port;
    const unsigned char *bytes;
    uint32_t way;
};

/* Each way has its own range of sizes, and its own places for the two parts. */
EMBERQ_DEVICE_FN uint32_t part_size(uint32_t way, uint32_t thread, uint32_t part)
{
    return rig_hash(way * 2 + part, thread) % (way / 4 % 2 ? MAX_PART : 32) + (part == 0);
}

EMBERQ_KERNEL(push_parts, struct parts, job)
{
    uint32_t thread = (uint32_t)emberq_grid_thread();
    const unsigned char *mine = job.bytes + thread * (2 * MAX_PART + 1);
    uint32_t prefix_size = part_size(job.way, thread, 0);
    unsigned char copy[2 * MAX_PART];

    memcpy(copy, mine, sizeof copy);
    if (thread % 7 != 3)
        emberq_gpu_push_gather(job.port, job.way & 1 && thread % 3 ? copy : mine, prefix_size,
                               (job.way & 2 && thread % 5 ? copy : mine) + prefix_size,
                               part_size(job.way, thread, 1), PATIENCE);
}

static void a_prefix_and_a_body_are_joined_from_stacks_and_from_device_memory(void **state)
{
    static unsigned char bytes[70][2 * MAX_PART + 1];
    struct side side = side_open(EMBERQ_PUSH);

    (void)state;
    for (uint32_t i = 0; i < COUNT(bytes); i++)
        for (uint32_t at = 0; at < sizeof bytes[i]; at++)
            bytes[i][at] = (unsigned char)(at ? rig_hash(i, at) | 1 : i);

    struct parts job = {side.gpu, (const unsigned char *)rig_upload(bytes, sizeof bytes), 0};

    for (; job.way < 16; job.way++) {
        rig_start(push_parts, 1, COUNT(bytes), &job);
        for (uint32_t left = COUNT(bytes) / 7 * 6; left; left--) {
            uint32_t thread = *ring_peek(side);

            ring_expect(side, bytes[thread],
                        part_size(job.way, thread, 0) + part_size(job.way, thread, 1));
        }
        rig_wait();
    }
    emberq_device_free((void *)job.bytes);
    side_close(side);
}

struct large {
    emberq_gpu port;
    unsigned char *bytes;
    int *results;
    emberq_i64 timeout;
    uint32_t size;
};

/* The block writes its message, pushes it, and has its last thread push a byte behind it. */
EMBERQ_KERNEL(push_large, struct large, job)
{
    struct emberq_block_place place = emberq_raw_block_place();

    for (uint32_t at = place.threads - 1 - place.thread; at < job.size; at += place.threads)
        job.bytes[at] = (unsigned char)rig_hash(at, job.size);
    job.results[place.thread] = emberq_gpu_push_block(job.port, job.bytes, job.size, job.timeout);
    if (place.thread == place.threads - 1 && job.results[place.thread] == 0)
        emberq_gpu_push(job.port, "!", 1, 0);
}

#define LARGE_THREADS 72

static void assert_block_gets(struct large job, int expected)
{
    int results[LARGE_THREADS] = {0};

    job.results = (int *)rig_allocate(sizeof results);
#ifdef EMBERQ_GPU_COMPILER
    push_large<<<1, dim3(6, 4, 3), 0, stream>>>(job);
#else
    rig_start(push_large, 1, LARGE_THREADS, &job);
#endif
    rig_collect(results, job.results, sizeof results);
    for (uint32_t i = 0; i < LARGE_THREADS; i++)
        assert_int_equal(results[i], expected);
}

static void a_block_pushes_one_message_and_all_its_threads_get_the_result(void **state)
{
    static const uint32_t sizes[] = {0, 1, 16, 1000, 16 * LARGE_THREADS + 1, 4000};
    static unsigned char expected[RING];
    struct side side = side_open(EMBERQ_PUSH);
    unsigned char *bytes = (unsigned char *)rig_allocate(RING + 16);
    struct large job = {side.gpu, bytes, NULL, 0, 0};

    (void)state;
    job.port.max_message = 4000;
    for (uint32_t i = 0; i < 2 * COUNT(sizes); i++) {
        job.size = sizes[i / 2];
        job.bytes = bytes + i % 2 * i;
        for (uint32_t at = 0; at < job.size; at++)
            expected[at] = (unsigned char)rig_hash(at, job.size);
        assert_block_gets(job, 0);
        assert_int_equal(ring_expect(side, expected, job.size), EMBERQ_STAMP_LEAD);
        ring_expect(side, "!", 1);
    }
    assert_block_gets(job, 0);
    assert_block_gets(job, -EAGAIN);
    job.timeout = MILLISECOND;
    assert_block_gets(job, -ETIMEDOUT);
    side.region->status = ECANCELED;
    assert_block_gets(job, -ECANCELED);
    job.size++;
    assert_block_gets(job, -EMSGSIZE);
    emberq_device_free(bytes);
    side_close(side);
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
        cmocka_unit_test(a_prefix_and_a_body_are_joined_from_stacks_and_from_device_memory),
        cmocka_unit_test(a_block_pushes_one_message_and_all_its_threads_get_the_result),
    };

    return rig_main(tests, COUNT(tests), 0);
}
