/* <emberq/atomic.h>, <emberq/counter.h> and <emberq/wave.h>, in kernels and outside them. */
#include <emberq/counter.h>

#include "kernels/rig.h"

#define BLOCKS 12U
#define THREADS 100U /* so each block ends in a partial wave */
#define GRID (BLOCKS * THREADS)

#define HIGH 0xabcd000000000000UL

struct words {
    int64_t wide; /* one signed and one not, since the call's name decides how it compares */
    uint32_t narrow;
    uint32_t neighbour;
    uint32_t wrong;
    uint32_t checks;
};

#define CHECK(found, expected) (words->checks++, words->wrong += (found) != (expected))

/* `top` fills the high half of a wide word, and is cut off for a narrow one. */
#define CHECK_OPERATIONS(type, word, top)                                                          \
    emberq_atomic_store(word, (type)((top) | 12), EMBERQ_RELEASE, scope);                          \
    CHECK(emberq_atomic_exchange(word, (type)((top) | 40), order, scope), (type)((top) | 12));     \
    CHECK(emberq_atomic_cas(word, 41, 1, order, scope), (type)((top) | 40));                       \
    CHECK(emberq_atomic_cas(word, (type)((top) | 40), 5, order, scope), (type)((top) | 40));       \
    CHECK(emberq_atomic_sub(word, 6, order, scope), 5);                                            \
    CHECK(emberq_atomic_add(word, 13, order, scope), (type)-1);                                    \
    CHECK(emberq_atomic_or(word, (type)((top) | 5), order, scope), 12);                            \
    CHECK(emberq_atomic_and(word, (type)((top) | 7), order, scope), (type)((top) | 13));           \
    CHECK(emberq_atomic_xor(word, 6, order, scope), (type)((top) | 5));                            \
    CHECK(emberq_atomic_max(word, 2, order, scope), (type)((top) | 3));                            \
    CHECK(emberq_atomic_not(word, order, scope), (type)((top) | 3));                               \
    CHECK(emberq_atomic_max(word, (type)-2, order, scope), (type) ~((top) | 3));                   \
    CHECK(emberq_atomic_min_signed(word, 9, order, scope), (type)-2);                              \
    CHECK(emberq_atomic_min(word, 9, order, scope), (type)-2);                                     \
    CHECK(emberq_atomic_min(word, -3, order, scope), 9);                                           \
    CHECK(emberq_atomic_max_signed(word, -3, order, scope), 9);                                    \
    CHECK(emberq_atomic_min_signed(word, -3, order, scope), 9);                                    \
    CHECK(emberq_atomic_min_signed(word, -4, order, scope), (type)-3);                             \
    CHECK(emberq_atomic_max_signed(word, 1, order, scope), (type)-4);                              \
    CHECK(emberq_atomic_min(word, 1UL << 32, order, scope), 1);                                    \
    emberq_atomic_fence(order, scope);                                                             \
    CHECK(emberq_atomic_load(word, EMBERQ_ACQUIRE, scope), sizeof(type) == 8)

EMBERQ_INLINE void check_operations(struct words *words, int order, int scope)
{
    CHECK_OPERATIONS(uint32_t, &words->narrow, HIGH);
    CHECK_OPERATIONS(int64_t, &words->wide, HIGH);
}

EMBERQ_DEVICE_FN void check_orders_and_scopes(struct words *words)
{
    check_operations(words, EMBERQ_RELAXED, EMBERQ_SCOPE_BLOCK);
    check_operations(words, EMBERQ_ACQUIRE, EMBERQ_SCOPE_DEVICE);
    check_operations(words, EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
    check_operations(words, EMBERQ_ACQ_REL, EMBERQ_SCOPE_BLOCK);
    check_operations(words, EMBERQ_SEQ_CST, EMBERQ_SCOPE_SYSTEM);
}

EMBERQ_KERNEL(operate, struct words *, words)
{
    check_orders_and_scopes(words);
}

static void atomics_return_what_they_found(void **state)
{
    struct words *on_device = (struct words *)rig_allocate(sizeof *on_device);
    struct words words[2];

    (void)state;
    memset(words, 0, sizeof words);
    check_orders_and_scopes(&words[0]);
    rig_run(operate, 1, 1, &on_device);
    rig_collect(&words[1], on_device, sizeof *on_device);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(words[i].checks, 5 * 40);
        assert_int_equal(words[i].wrong, 0);
        assert_int_equal(words[i].neighbour, 0);
    }
}

#define CLAIM_LIMIT 2000U

struct contest {
    emberq_counter counted;
    emberq_counter claimed;
    uint32_t added;
    int32_t lowest;
    int64_t highest;
    uint32_t owners[CLAIM_LIMIT];
};

EMBERQ_KERNEL(contend, struct contest *, contest)
{
    emberq_u64 count = 1 + emberq_grid_thread() % 3;
    emberq_u64 first = 0;

    emberq_atomic_add(&contest->added, 3, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    emberq_atomic_min_signed(&contest->lowest, 9 - emberq_grid_thread(), EMBERQ_RELAXED,
                             EMBERQ_SCOPE_DEVICE);
    emberq_atomic_max_signed(&contest->highest, emberq_grid_thread() - 9, EMBERQ_RELAXED,
                             EMBERQ_SCOPE_DEVICE);
    emberq_counter_increment(&contest->counted, 2, EMBERQ_SCOPE_DEVICE);
    while (emberq_counter_try_claim(&contest->claimed, count, CLAIM_LIMIT, &first,
                                    EMBERQ_SCOPE_DEVICE) == 0)
        for (emberq_u64 i = 0; i < count; i++)
            contest->owners[first + i]++;
}

static void contended_counts_and_claims_are_exact(void **state)
{
    struct contest *on_device = (struct contest *)rig_allocate(sizeof *on_device);
    static struct contest contest;

    (void)state;
    rig_run(contend, BLOCKS, THREADS, &on_device);
    rig_collect(&contest, on_device, sizeof contest);
    assert_int_equal(contest.added, 3 * GRID);
    assert_int_equal(-contest.lowest, GRID - 10);
    assert_int_equal(contest.highest, GRID - 10);
    assert_int_equal(emberq_counter_read(&contest.counted, EMBERQ_SCOPE_SYSTEM), 2 * GRID);
    assert_int_equal(emberq_counter_read(&contest.claimed, EMBERQ_SCOPE_SYSTEM), CLAIM_LIMIT);
    for (size_t i = 0; i < CLAIM_LIMIT; i++)
        assert_int_equal(contest.owners[i], 1);
}

#define RALLY 50U
#define NEAR_WRAP (~0UL - RALLY / 2)

struct rally {
    emberq_counter asked;
    emberq_counter answered;
    uint64_t ball;
    int at_once, in_time;
};

EMBERQ_KERNEL(answer, struct rally *, rally)
{
    for (emberq_u64 turn = NEAR_WRAP + 1; turn != NEAR_WRAP + 1 + RALLY; turn++) {
        if (emberq_counter_wait(&rally->asked, turn, PATIENCE, EMBERQ_SCOPE_SYSTEM) < 0)
            return;
        rally->ball *= 3;
        emberq_counter_set(&rally->answered, turn, EMBERQ_SCOPE_SYSTEM);
    }
    rally->at_once = emberq_counter_wait(&rally->asked, RALLY, 0, EMBERQ_SCOPE_SYSTEM);
    rally->in_time = emberq_counter_wait(&rally->asked, RALLY, MILLISECOND, EMBERQ_SCOPE_SYSTEM);
}

static void counters_carry_data_across_the_bus_and_the_wrap(void **state)
{
    void *address = NULL;
    struct rally *rally = (struct rally *)rig_map(&address, sizeof *rally);
    struct rally *on_device = (struct rally *)address;

    (void)state;
    emberq_counter_set(&rally->asked, NEAR_WRAP, EMBERQ_SCOPE_SYSTEM);
    emberq_counter_set(&rally->answered, NEAR_WRAP, EMBERQ_SCOPE_SYSTEM);
    rig_start(answer, 1, 1, &on_device);
    for (uint64_t i = 1; i <= RALLY; i++) {
        rally->ball = i;
        emberq_counter_increment(&rally->asked, 1, EMBERQ_SCOPE_SYSTEM);
        assert_int_equal(
            emberq_counter_wait(&rally->answered, NEAR_WRAP + i, PATIENCE, EMBERQ_SCOPE_SYSTEM), 0);
        assert_int_equal(rally->ball, 3 * i);
    }
    rig_wait();
    assert_int_equal(rally->at_once, -EAGAIN);
    assert_int_equal(rally->in_time, -ETIMEDOUT);
    rig_unmap(rally);
}

struct tally {
    uint64_t sums[3];
    uint32_t up, down, unanswered;
    struct {
        uint64_t start;
        uint32_t up, down;
    } got[GRID];
};

EMBERQ_DEVICE_FN emberq_u32 amount_of(emberq_u64 thread)
{
    return rig_hash(thread, 1) % 4 ? 1 + rig_hash(thread, 2) % 9 : 0;
}

EMBERQ_KERNEL(count_by_wave, struct tally *, tally)
{
    emberq_u64 me = emberq_grid_thread();

    tally->got[me].up = emberq_wave_increment(&tally->up, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    if (amount_of(me)) {
        tally->got[me].start = emberq_wave_add(&tally->sums[me % 3], amount_of(me), EMBERQ_ACQ_REL,
                                               EMBERQ_SCOPE_DEVICE);
        emberq_wave_add_void(&tally->unanswered, amount_of(me), EMBERQ_RELAXED,
                             EMBERQ_SCOPE_DEVICE);
        emberq_wave_decrement_void(&tally->unanswered, EMBERQ_RELEASE, EMBERQ_SCOPE_DEVICE);
    }
    tally->got[me].down = emberq_wave_decrement(&tally->down, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

static void each_lane_gets_its_own_old_value(void **state)
{
    struct tally *on_device = (struct tally *)rig_allocate(sizeof *on_device);
    static struct tally tally;
    unsigned char seen[5][9 * GRID] = {{0}};
    uint64_t sums[3] = {0, 0, 0};
    uint32_t unanswered = 0;

    (void)state;
    rig_run(count_by_wave, BLOCKS, THREADS, &on_device);
    rig_collect(&tally, on_device, sizeof tally);
    for (uint32_t i = 0; i < GRID; i++) {
        assert_true(tally.got[i].up < GRID && 0 - tally.got[i].down < GRID);
        assert_int_equal(seen[3][tally.got[i].up]++ + seen[4][0 - tally.got[i].down]++, 0);
        assert_true(tally.got[i].start + amount_of(i) <= tally.sums[i % 3]);
        for (uint32_t unit = 0; unit < amount_of(i); unit++)
            assert_int_equal(seen[i % 3][tally.got[i].start + unit]++, 0);
        sums[i % 3] += amount_of(i);
        unanswered += amount_of(i) ? amount_of(i) - 1 : 0;

        /* Neighbours in a wave can only be sure of neighbouring values if they share an atomic. */
        if (i % THREADS % device.wave_width)
            assert_int_equal(tally.got[i].up, tally.got[i - 1].up + 1);
    }
    assert_memory_equal(tally.sums, sums, sizeof sums);
    assert_int_equal(tally.unanswered, unanswered);
}

struct swaps {
    uint32_t before[GRID];
    uint32_t after[GRID];
    uint64_t votes[GRID];
    uint64_t heard[GRID];
};

EMBERQ_KERNEL(swap, struct swaps *, swaps)
{
    emberq_u64 lanes = emberq_wave_active();
    emberq_u64 me = emberq_grid_thread();

    swaps->votes[me] = emberq_wave_ballot(lanes, emberq_wave_lane() % 3 == 0);
    swaps->heard[me] = emberq_wave_shuffle(lanes, HIGH | me, emberq_wave_lane() ^ 1);
    swaps->before[me] = (uint32_t)me;
    emberq_block_sync();
    swaps->after[me] =
        swaps->before[(emberq_block_index() + 1) * THREADS - 1 - emberq_block_thread()];
}

static void votes_shuffles_and_barriers_reach_the_right_threads(void **state)
{
    struct swaps *on_device = (struct swaps *)rig_allocate(sizeof *on_device);
    static struct swaps swaps;

    (void)state;
    rig_run(swap, BLOCKS, THREADS, &on_device);
    rig_collect(&swaps, on_device, sizeof swaps);
    for (uint32_t i = 0; i < GRID; i++) {
        uint32_t first = i % THREADS / device.wave_width * device.wave_width;
        uint64_t votes = 0;

        for (uint32_t lane = 0; lane < device.wave_width && first + lane < THREADS; lane += 3)
            votes |= 1UL << lane;
        assert_int_equal(swaps.votes[i], votes);
        assert_int_equal(swaps.heard[i], HIGH | (i ^ 1));
        assert_int_equal(swaps.after[i], (i / THREADS + 1) * THREADS - 1 - i % THREADS);
    }
}

static void a_plain_thread_is_a_wave_of_one(void **state)
{
    emberq_counter counter = {0};
    emberq_u64 first = 0;
    int word = 7;

    (void)state;
    assert_int_equal(emberq_wave_width(), 1);
    assert_int_equal(emberq_wave_ballot(emberq_wave_active(), 1), 1);
    assert_int_equal(emberq_wave_sub(&word, 9, EMBERQ_SEQ_CST, EMBERQ_SCOPE_SYSTEM), 7);
    emberq_wave_increment_void(&word, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
    assert_true(emberq_atomic_load(&word, EMBERQ_SEQ_CST, EMBERQ_SCOPE_SYSTEM) == -1);

    assert_int_equal(emberq_counter_try_claim(&counter, 5, 5, &first, EMBERQ_SCOPE_SYSTEM), 0);
    assert_int_equal(emberq_counter_try_claim(&counter, 1, 5, &first, EMBERQ_SCOPE_SYSTEM),
                     -EAGAIN);
    assert_int_equal(emberq_counter_try_claim(&counter, 1, 2, &first, EMBERQ_SCOPE_SYSTEM),
                     -EAGAIN);
    assert_int_equal(emberq_counter_wait(&counter, 5, 0, EMBERQ_SCOPE_SYSTEM), 0);
    emberq_counter_reset(&counter, EMBERQ_SCOPE_SYSTEM);
    assert_int_equal(emberq_counter_wait(&counter, 1, MILLISECOND, EMBERQ_SCOPE_SYSTEM),
                     -ETIMEDOUT);
}

/* The bits of a turn say which of its two ends use a fence, and which an atomic's own order. */
#define FENCED_TURNS 16U
#define FENCE_RELEASES 2U
#define FENCE_ACQUIRES 4U

struct relay {
    uint32_t turn;
    uint32_t baton;
};

EMBERQ_DEVICE_FN void take_turns(struct relay *relay, uint32_t first)
{
    for (uint32_t turn = first; turn < FENCED_TURNS; turn += 2) {
        while (emberq_atomic_load(&relay->turn, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM) != turn)
            emberq_raw_sleep(1000);
        if (turn & FENCE_ACQUIRES)
            emberq_atomic_fence(EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM);
        else
            emberq_atomic_load(&relay->turn, EMBERQ_ACQUIRE, EMBERQ_SCOPE_SYSTEM);
        relay->baton += turn;
        if ((turn + 1) & FENCE_RELEASES) {
            emberq_atomic_fence(EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
            emberq_atomic_store(&relay->turn, turn + 1, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM);
        } else {
            emberq_atomic_store(&relay->turn, turn + 1, EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
        }
    }
}

EMBERQ_KERNEL(take_odd_turns, struct relay *, relay)
{
    take_turns(relay, 1);
}

static void fences_pair_with_fences_and_with_atomics(void **state)
{
    void *address = NULL;
    struct relay *relay = (struct relay *)rig_map(&address, sizeof *relay);
    struct relay *on_device = (struct relay *)address;

    (void)state;
    rig_start(take_odd_turns, 1, 1, &on_device);
    take_turns(relay, 0);
    rig_wait();
    assert_int_equal(relay->baton, FENCED_TURNS * (FENCED_TURNS - 1) / 2);
    rig_unmap(relay);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(atomics_return_what_they_found),
        cmocka_unit_test(contended_counts_and_claims_are_exact),
        cmocka_unit_test(counters_carry_data_across_the_bus_and_the_wrap),
        cmocka_unit_test(each_lane_gets_its_own_old_value),
        cmocka_unit_test(votes_shuffles_and_barriers_reach_the_right_threads),
        cmocka_unit_test(a_plain_thread_is_a_wave_of_one),
        cmocka_unit_test(fences_pair_with_fences_and_with_atomics),
    };

    return rig_main(tests, COUNT(tests), 0);
}
