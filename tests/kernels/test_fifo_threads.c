/* Pushing to a FIFO and popping from it, in kernels. */
#include "kernels/fifo_rig.h"

#define BLOCKS 3U
#define THREADS 100U /* so each block ends in a partial wave */
#define GRID (BLOCKS * THREADS)

enum verb {
    PUSH,
    POP,
    RESET
};

struct single {
    emberq_fifo fifo;
    enum verb verb;
    int64_t timeout;
    unsigned char *items; /* each thread's is `stride` further on */
    uint32_t stride;
    struct tally *tally;
};

EMBERQ_KERNEL(call_once, struct single, job)
{
    unsigned char *item = job.items + emberq_grid_thread() * job.stride;
    int result = 0;

    if (job.verb == PUSH)
        result = emberq_fifo_push(job.fifo, item, job.timeout);
    else if (job.verb == POP)
        result = emberq_fifo_pop(job.fifo, item, job.timeout);
    else
        emberq_fifo_reset(job.fifo);
    BUMP(&job.tally->of[-result]);
}

/* Each thread of the grid makes one call. So many succeed, and the rest get the error. */
static void expect(emberq_fifo fifo, enum verb verb, int64_t timeout, uint32_t successes, int error)
{
    struct single job = {fifo, verb,       timeout, (unsigned char *)rig_allocate(4UL * GRID),
                         4,    rig_tally()};

    rig_run(call_once, BLOCKS, THREADS, &job);
    assert_tally(job.tally, 0, successes, error, GRID - successes);
    emberq_device_free(job.items);
}

static void bad_arguments_make_a_fifo_that_refuses(void **state)
{
    static const uint64_t bad[][2] = {{0, 8},        {(1U << 20) + 1, 8},  {~0U, 8}, {4, 0},
                                      {4, 1U << 31}, {4, (1UL << 32) + 8}, {4, ~0UL}};
    unsigned char *memory = (unsigned char *)rig_allocate(4096);

    (void)state;
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_int_equal(emberq_fifo_bytes((uint32_t)bad[i][0], bad[i][1]), 0);
        expect(emberq_fifo_at(memory, (uint32_t)bad[i][0], bad[i][1]), i % 2 ? PUSH : POP,
               EMBERQ_FOREVER, 0, -EINVAL);
    }
    expect(emberq_fifo_at(memory + 8, 4, 8), PUSH, EMBERQ_FOREVER, 0, -EINVAL);
    expect(emberq_fifo_at(NULL, 4, 8), POP, EMBERQ_FOREVER, 0, -EINVAL);
    expect(emberq_fifo_at(NULL, 4, 8), RESET, 0, GRID, 0);
    assert_true(emberq_fifo_bytes(1U << 20, (1U << 31) - 1) > 1UL << 51);
    emberq_device_free(memory);
}

static void a_capacity_of_n_holds_n(void **state)
{
    static const uint32_t capacities[] = {1, 2, 5, 64, 100, GRID - 1};

    (void)state;
    for (size_t i = 0; i < COUNT(capacities); i++) {
        emberq_fifo fifo = rig_fifo(4, capacities[i]);

        for (int lap = 0; lap < 2; lap++) {
            expect(fifo, PUSH, 0, capacities[i], -EAGAIN);
            expect(fifo, POP, 0, capacities[i], -EAGAIN);
        }
        rig_fifo_free(fifo);
    }
}

static void waits_time_out_and_a_kernel_resets(void **state)
{
    emberq_fifo fifo = rig_fifo(4, 70);

    (void)state;
    for (int64_t timeout = 25000; timeout <= MILLISECOND; timeout += timeout / 2)
        expect(fifo, POP, timeout, 0, -ETIMEDOUT);
    for (int laps = 1; laps <= 3; laps++) {
        for (int lap = 1; lap < laps; lap++) {
            expect(fifo, PUSH, 0, 70, -EAGAIN);
            expect(fifo, POP, 0, 70, -EAGAIN);
        }
        expect(fifo, PUSH, MILLISECOND, 70, -ETIMEDOUT);
        expect(fifo, RESET, 0, GRID, 0);
        expect(fifo, POP, 0, 0, -EAGAIN);
    }
    rig_fifo_free(fifo);
}

/* One wave pushes and one pops, so each lane gets its own item back, at another alignment. */
static void items_of_any_size_and_alignment_arrive_whole(void **state)
{
    static const uint32_t sizes[] = {1, 3, 4, 12, 16, 17, 24, 64, 65, 208};
    enum {
        LANES = 32,
        STRIDE = 257
    };
    static unsigned char sent[LANES * STRIDE];
    static unsigned char got[LANES * STRIDE + 4];

    (void)state;
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (unsigned char)(rig_hash(i, 0) | 1);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        unsigned char *to = (unsigned char *)rig_allocate(sizeof got);
        unsigned char *from = (unsigned char *)rig_upload(sent, sizeof sent);
        struct single job = {rig_fifo(sizes[i], LANES), PUSH, 0, from, STRIDE, rig_tally()};

        rig_run(call_once, 1, LANES, &job);
        job.verb = POP;
        job.items = to + 4;
        rig_run(call_once, 1, LANES, &job);
        assert_tally(job.tally, 0, 2 * LANES, 0, 0);
        rig_collect(got, to, sizeof got);
        for (size_t at = 0; at < sizeof sent; at++)
            assert_int_equal(got[at + 4], at % STRIDE < sizes[i] ? sent[at] : 0);
        emberq_device_free(from);
        rig_fifo_free(job.fifo);
    }
}

struct local {
    unsigned char bytes[35];
};

struct echo {
    emberq_fifo fifo;
    struct local *locals; /* the one to push, and the one to pop into */
    int has_extent;       /* call as the macros do in C++ */
    struct tally *tally;
};

EMBERQ_KERNEL(echo_a_variable, struct echo, job)
{
    struct local in = job.locals[0];
    struct local out = job.locals[1];

    if (job.has_extent) {
        BUMP(&job.tally->of[-emberq_fifo_push_among(1, job.fifo, sizeof in, &in, 0)]);
        BUMP(&job.tally->of[-emberq_fifo_pop_among(1, job.fifo, sizeof out, &out, 0)]);
    } else {
        BUMP(&job.tally->of[-emberq_fifo_push(job.fifo, &in, 0)]);
        BUMP(&job.tally->of[-emberq_fifo_pop(job.fifo, &out, 0)]);
    }
    job.locals[1] = out;
}

static void a_variable_may_be_larger_than_the_item_but_not_smaller(void **state)
{
    (void)state;
    for (uint32_t run = 2; run / 2 <= sizeof(struct local) + 1; run++) {
        uint32_t size = run / 2;
        struct local locals[2];
        struct local expected;
        int fits = size <= sizeof expected;

#if !defined(__OPTIMIZE__) && !defined(__cplusplus)
        if (!fits && run % 2 == 0)
            continue; /* only its optimiser tells a C compiler how large a variable is */
#endif
        for (size_t i = 0; i < sizeof locals; i++)
            ((unsigned char *)locals)[i] = (unsigned char)(i + 1);
        expected = locals[1];
        memcpy(&expected, &locals[0], fits ? size : 0);

        struct echo job = {rig_fifo(size, 1), (struct local *)rig_upload(locals, sizeof locals),
                           (int)run % 2, rig_tally()};

        rig_run(echo_a_variable, 1, 1, &job);
        assert_tally(job.tally, fits ? 0 : -EINVAL, 2, 0, 0);
        rig_collect(locals, job.locals, sizeof locals);
        assert_memory_equal(&locals[1], &expected, sizeof expected);
        rig_fifo_free(job.fifo);
    }
}

/* Waves that took their tickets lane by lane would be mixed, since they run at the same time. */
static void a_wave_s_items_stay_together(void **state)
{
    enum {
        WAVES = 64
    };
    static uint32_t numbers[WAVES * 64];
    uint32_t width = device.wave_width;

    (void)state;
    for (uint32_t i = 0; i < COUNT(numbers); i++)
        numbers[i] = i;

    struct single job = {rig_fifo(4, COUNT(numbers)),
                         PUSH,
                         0,
                         (unsigned char *)rig_upload(numbers, sizeof numbers),
                         4,
                         rig_tally()};

    rig_run(call_once, WAVES, width, &job);
    job.verb = POP;
    rig_run(call_once, WAVES, width, &job);
    assert_tally(job.tally, 0, 2 * WAVES * width, 0, 0);
    rig_collect(numbers, job.items, sizeof numbers);
    for (uint32_t i = 0; i < WAVES * width; i++)
        assert_int_equal(numbers[i], numbers[i - i % width] / width * width + i % width);
    rig_fifo_free(job.fifo);
}

struct item {
    uint32_t producer, number;
    uint64_t check;
};

struct receipt {
    uint32_t times, consumer, step;
};

struct traffic {
    emberq_fifo fifos[2];
    uint32_t each;            /* items that a producer pushes */
    uint32_t *popped;         /* in all */
    struct receipt *receipts; /* for each item */
    struct tally *faults;
};

/* Lanes come from two branches, with different timeouts, and to different FIFOs. */
EMBERQ_DEVICE_FN void produce(const struct traffic *job, uint32_t me)
{
    emberq_fifo fifo = job->fifos[me % 3 == 0];

    for (uint32_t number = 0; number < job->each; number++) {
        struct item item = {me, number, rig_hash(me, number)};
        int result = -EAGAIN;

        if (item.check % 4 == 0)
            result = emberq_fifo_push(fifo, &item, 0);
        if (result == -EAGAIN)
            result = emberq_fifo_push(fifo, &item, PATIENCE);
        if (result)
            BUMP(&job->faults->of[-result]);
    }
}

EMBERQ_DEVICE_FN void consume(const struct traffic *job, uint32_t me, uint32_t total)
{
    emberq_u64 lanes = emberq_wave_active();
    emberq_u64 since = emberq_raw_clock();
    uint32_t step = 0;

    do {
        struct item item = {0, 0, 0};
        uint32_t dice = rig_hash(me, ++step);
        int result =
            dice % 8 ? emberq_fifo_pop(job->fifos[dice / 8 % 2], &item, MILLISECOND) : -EAGAIN;

        if (result == 0 && item.check == rig_hash(item.producer, item.number)) {
            struct receipt *receipt = &job->receipts[item.producer * job->each + item.number];

            BUMP(&receipt->times);
            receipt->consumer = me;
            receipt->step = step;
            BUMP(job->popped);
        } else if (result != -EAGAIN && result != -ETIMEDOUT) {
            BUMP(&job->faults->of[-result]);
        }
    } while (emberq_wave_ballot(lanes, PEEK(job->popped) < total &&
                                           emberq_raw_clock() - since < (emberq_u64)PATIENCE));
}

/* A block is a wave. The even ones produce, and the odd ones consume. */
EMBERQ_KERNEL(trade, struct traffic, job)
{
    uint32_t me = emberq_block_index() / 2 * emberq_wave_width() + emberq_block_thread();

    if (emberq_block_index() % 2 == 0)
        produce(&job, me);
    else
        consume(&job, me, (uint32_t)emberq_grid_threads() / 2 * job.each);
}

static void assert_once_and_in_order(const struct receipt *receipts, uint32_t count, uint32_t each)
{
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(receipts[i].times, 1);
        for (uint32_t earlier = i - i % each; earlier < i; earlier++)
            if (receipts[earlier].consumer == receipts[i].consumer)
                assert_true(receipts[earlier].step < receipts[i].step);
    }
}

static void under_stress_each_item_comes_once_whole_and_in_its_thread_s_order(void **state)
{
    static const uint32_t runs[][2] = {{1, 6}, {3, 12}, {32, 40}, {1000, 100}};
    uint32_t waves = (device.is_gpu ? 2048 : device.resident_threads) / device.wave_width;

    (void)state;
    for (size_t i = 0; i < COUNT(runs); i++) {
        uint32_t count = waves / 2 * device.wave_width * runs[i][1];
        struct receipt *receipts = (struct receipt *)calloc(count, sizeof *receipts);
        struct traffic job = {
            {rig_fifo(sizeof(struct item), runs[i][0]), rig_fifo(sizeof(struct item), runs[i][0])},
            runs[i][1],
            (uint32_t *)rig_allocate(sizeof(uint32_t)),
            (struct receipt *)rig_allocate(count * sizeof *receipts),
            rig_tally()};

        rig_run(trade, waves, device.wave_width, &job);
        assert_tally(job.faults, 0, 0, 0, 0);
        rig_collect(receipts, job.receipts, count * sizeof *receipts);
        assert_once_and_in_order(receipts, count, job.each);
        free(receipts);
        emberq_device_free(job.popped);
        rig_fifo_free(job.fifos[0]);
        rig_fifo_free(job.fifos[1]);
    }
}

struct churn {
    emberq_fifo fifo;
    struct tally *tally;
};

EMBERQ_KERNEL(push_then_pop, struct churn, job)
{
    for (uint32_t round = 0, item; round < 50; round++) {
        item = round;
        if (rig_hash(emberq_grid_thread(), round) % 3) {
            int result = emberq_fifo_push(job.fifo, &item, 0);

            result = result ? result : emberq_fifo_pop(job.fifo, &item, 0);
            if (result)
                BUMP(&job.tally->of[-result]);
        }
    }
}

/* A compiler is tempted to merge what the two sides begin with, which is asking who is there. */
EMBERQ_KERNEL(push_or_pop, struct churn, job)
{
    uint32_t item = 7;
    int result = emberq_grid_thread() % 2 ? emberq_fifo_push(job.fifo, &item, 0)
                                          : emberq_fifo_pop(job.fifo, &item, 0);

    BUMP(&job.tally->of[-result]);
}

static void the_two_sides_of_a_branch_may_push_and_pop(void **state)
{
    struct churn job = {rig_fifo(4, 2UL * GRID), rig_tally()};

    (void)state;
    expect(job.fifo, PUSH, 0, GRID, 0);
    rig_run(push_or_pop, BLOCKS, THREADS, &job);
    assert_tally(job.tally, 0, GRID, 0, 0);
    expect(job.fifo, POP, 0, GRID, 0);
    expect(job.fifo, POP, 0, 0, -EAGAIN);
    rig_fifo_free(job.fifo);
}

/* Tickets pass 2^32 on the way, and so do the turns. */
static void full_and_empty_are_never_false_alarms(void **state)
{
    size_t bytes = emberq_fifo_bytes(4, GRID);
    void *image = calloc(1, bytes);
    emberq_fifo old = emberq_fifo_at(image, 4, GRID);
    uint64_t lap = (1UL << 31) - 3;

    (void)state;
    emberq_fifo_state_of(&old)->push.tickets = lap << old.private_shift;
    emberq_fifo_state_of(&old)->pop.tickets = lap << old.private_shift;
    for (uint32_t index = 0; !(index >> old.private_shift); index++)
        *emberq_fifo_turn(&old, index) = (uint32_t)lap * 2;

    struct churn job = {emberq_fifo_at(rig_upload(image, bytes), 4, GRID), rig_tally()};

    rig_run(push_then_pop, BLOCKS, THREADS, &job);
    assert_tally(job.tally, 0, 0, 0, 0);
    rig_collect(image, emberq_fifo_state_of(&job.fifo), bytes);
    assert_true(emberq_fifo_state_of(&old)->pop.tickets >> old.private_shift > lap + 4);
    free(image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_make_a_fifo_that_refuses),
        cmocka_unit_test(a_capacity_of_n_holds_n),
        cmocka_unit_test(waits_time_out_and_a_kernel_resets),
        cmocka_unit_test(items_of_any_size_and_alignment_arrive_whole),
        cmocka_unit_test(a_variable_may_be_larger_than_the_item_but_not_smaller),
        cmocka_unit_test(a_wave_s_items_stay_together),
        cmocka_unit_test(under_stress_each_item_comes_once_whole_and_in_its_thread_s_order),
        cmocka_unit_test(the_two_sides_of_a_branch_may_push_and_pop),
        cmocka_unit_test(full_and_empty_are_never_false_alarms),
    };

    return rig_main(tests, COUNT(tests), 0);
}
