/* What the host back end promises beyond a GPU: exact masks, no deadlock, and faults by name. */
#include <emberq/counter.h>

#include "kernels/rig.h"

#define EVERY_OTHER 0x5555555555555555UL

static uint64_t all_lanes(void)
{
    return ~0UL >> (64 - device.wave_width);
}

struct masks {
    uint64_t in_branch[64];
    uint64_t after_branch[64];
    uint64_t in_last_lap[64];
    uint64_t after_loop[64];
    uint64_t after_exits[64];
    uint64_t votes[64];
};

EMBERQ_KERNEL(diverge, struct masks *, masks)
{
    emberq_u32 me = emberq_wave_lane();

    if (me % 2 == 0) /* NOLINT(bugprone-branch-clone) */
        masks->in_branch[me] = emberq_wave_active();
    else
        masks->in_branch[me] = emberq_wave_active();
    masks->after_branch[me] = emberq_wave_active();

    for (emberq_u32 lap = 0; lap <= me; lap++)
        masks->in_last_lap[me] = emberq_wave_active();
    masks->after_loop[me] = emberq_wave_active();

    if (me % 2)
        return;
    masks->votes[me] = emberq_wave_ballot(masks->after_loop[me], 1);
    masks->after_exits[me] = emberq_wave_active();
}

static void lanes_part_and_meet_again(void **state)
{
    struct masks masks;
    struct masks *argument = &masks;

    (void)state;
    rig_run(diverge, 1, device.wave_width, &argument);
    for (uint32_t i = 0; i < device.wave_width; i++) {
        assert_int_equal(masks.in_branch[i], EVERY_OTHER << i % 2 & all_lanes());
        assert_int_equal(masks.after_branch[i], all_lanes());
        assert_int_equal(masks.in_last_lap[i], ~0UL << i & all_lanes());
        assert_int_equal(masks.after_loop[i], all_lanes());
    }
    for (uint32_t i = 0; i < device.wave_width; i += 2) {
        assert_int_equal(masks.votes[i], EVERY_OTHER & all_lanes());
        assert_int_equal(masks.after_exits[i], EVERY_OTHER & all_lanes());
    }
}

struct teams {
    uint64_t team[64];
    uint64_t votes[64];
    uint64_t heard[64];
    uint64_t all[64];
};

/* Team n makes n rounds, so the first already waits in the wave's ballot while the others work. */
EMBERQ_KERNEL(team_up, struct teams *, teams)
{
    emberq_u64 lanes = emberq_wave_active();
    emberq_u32 me = emberq_wave_lane();
    emberq_u64 team = emberq_host_match(lanes, (emberq_u64)(me % 4) << 40);

    for (emberq_u32 round = 0; round < me % 4; round++) {
        teams->votes[me] = emberq_wave_ballot(team, me >= 4);
        if (me == 2)
            emberq_gpu_sleep(1000);
        teams->heard[me] += emberq_wave_shuffle(team, me, me % 4 + 4);
        emberq_wave_sync(team);
    }
    teams->team[me] = team;
    teams->all[me] = emberq_wave_ballot(lanes, me % 2 == 0);
}

static void parts_of_a_wave_meet_side_by_side(void **state)
{
    struct teams teams = {0};
    struct teams *argument = &teams;

    (void)state;
    rig_run(team_up, 1, device.wave_width, &argument);
    for (uint64_t i = 0; i < device.wave_width; i++) {
        uint64_t team = 0x1111111111111111UL << i % 4 & all_lanes();

        assert_int_equal(teams.team[i], team);
        assert_int_equal(teams.votes[i], i % 4 ? team & ~15UL : 0);
        assert_int_equal(teams.heard[i], i % 4 * (i % 4 + 4));
        assert_int_equal(teams.all[i], EVERY_OTHER & all_lanes());
    }
}

EMBERQ_KERNEL(share, uint32_t *, right)
{
    for (emberq_u64 round = 0; round < 50; round++) {
        emberq_u64 first = round << 32 | emberq_block_index();

        if (emberq_host_block_share(first + emberq_block_thread()) == first)
            emberq_atomic_add(right, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
    }
}

static void a_block_hears_its_first_thread(void **state)
{
    uint32_t right = 0;
    uint32_t *argument = &right;

    (void)state;
    rig_run(share, 3, 150, &argument);
    assert_int_equal(right, 3 * 150 * 50);
}

static void outside_a_kernel_the_caller_is_alone(void **state)
{
    (void)state;
    emberq_host_part(1, 0);
    assert_int_equal(emberq_host_match(1, 7), 1);
    assert_int_equal(emberq_host_block_share(7), 7);
}

struct meeting {
    emberq_counter arrived;
    uint32_t expected;
    uint32_t met;
};

/* Lane 0 polls at an early site and lane 1 sleeps, while the rest have yet to pass a late one. */
EMBERQ_KERNEL(meet, struct meeting *, meeting)
{
    emberq_u64 since = emberq_host_clock();

    if (emberq_wave_lane() == 0) {
        while (emberq_counter_read(&meeting->arrived, EMBERQ_SCOPE_DEVICE) < meeting->expected)
            if (!emberq_wave_active() || emberq_host_clock() - since > PATIENCE)
                return;
    } else if (emberq_wave_lane() > 1 && emberq_wave_active()) {
        emberq_counter_increment(&meeting->arrived, 1, EMBERQ_SCOPE_DEVICE);
    }
    if (!emberq_counter_wait(&meeting->arrived, meeting->expected, PATIENCE, EMBERQ_SCOPE_DEVICE))
        emberq_atomic_add(&meeting->met, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

static void resident_waves_and_divergent_lanes_all_make_progress(void **state)
{
    uint32_t waves = device.resident_threads / device.wave_width;
    struct meeting meeting = {.expected = waves * (device.wave_width - 2)};
    struct meeting *argument = &meeting;

    (void)state;
    assert_true(waves > 1);
    rig_run(meet, waves, device.wave_width, &argument);
    assert_int_equal(meeting.met, device.resident_threads);
}

EMBERQ_KERNEL(double_and_add, uint64_t *, total)
{
    if (emberq_block_thread() % 256 < 128)
        return; /* so whole waves miss the barrier */
    emberq_block_sync();
    if (emberq_block_thread() == 1023)
        *total = *total * 2 + emberq_grid_threads();
}

static void launches_in_a_stream_run_in_order(void **state)
{
    uint64_t total = 0;
    uint64_t *argument = &total;

    (void)state;
    rig_start(double_and_add, 1, 1024, &argument);
    rig_run(double_and_add, 2, 1024, &argument);
    assert_int_equal(total, (1024 * 2 + 2048) * 2 + 2048);
}

enum deed {
    LOAD_AND_STORE,
    EXCHANGE,
    CAS,
    ADD,
    NOT,
    INCREMENT,
    CLAIM,
    WAVE_INCREMENT,
    SPLIT_VOTE,
    FOREIGN_MASK,
    ABSENT_SOURCE
};

struct misdeed {
    enum deed deed;
    emberq_counter *counter;
};

EMBERQ_KERNEL(misbehave, struct misdeed, job)
{
    emberq_u64 lanes = emberq_wave_active();
    emberq_u64 *word = (emberq_u64 *)job.counter;
    emberq_u64 first = 0;
    const int order = EMBERQ_RELAXED;
    const int scope = EMBERQ_SCOPE_SYSTEM;

    switch (emberq_grid_thread() == 3 ? job.deed : LOAD_AND_STORE) {
    case LOAD_AND_STORE:
        emberq_atomic_store(word, emberq_atomic_load(word, order, scope), order, scope);
        break;
    case EXCHANGE:
        emberq_atomic_exchange(word, 1, order, scope);
        break;
    case CAS:
        emberq_atomic_cas(word, 0, 1, order, scope);
        break;
    case ADD:
        emberq_atomic_add((uint32_t *)word + 1, 1, order, scope);
        break;
    case NOT:
        emberq_atomic_not(word, order, scope);
        break;
    case INCREMENT:
        emberq_counter_increment(job.counter, 1, scope);
        break;
    case CLAIM:
        emberq_counter_try_claim(job.counter, 1, 1, &first, scope);
        break;
    case WAVE_INCREMENT:
        emberq_wave_increment_void(word, order, scope);
        break;
    case SPLIT_VOTE:
        emberq_wave_sync(lanes >> 1);
        break;
    case FOREIGN_MASK:
        emberq_wave_sync(1);
        break;
    case ABSENT_SOURCE:
        emberq_wave_shuffle(1 << 3, 0, 4);
    }
    emberq_wave_sync(lanes);
    emberq_block_sync();
}

static void assert_faults(enum deed deed, emberq_counter *counter, const char *words)
{
    struct misdeed job = {deed, counter};

    rig_start(misbehave, 3, 2 * device.wave_width, &job);
    assert_mentions(emberq_stream_wait(stream), words);
}

static void a_read_modify_write_on_mapped_memory_ends_the_kernel(void **state)
{
    void *address = NULL;
    emberq_counter *mapped = rig_map(&address, 4096);
    struct misdeed job = {LOAD_AND_STORE, mapped};

    (void)state;
    for (enum deed deed = EXCHANGE; deed <= WAVE_INCREMENT; deed++)
        assert_faults(deed, mapped + deed % 2 * 511, "read-modify-write on mapped host memory");
    assert_int_equal(emberq_counter_read(mapped, EMBERQ_SCOPE_SYSTEM), 0);
    rig_run(misbehave, 1, 8, &job);

    emberq_device_unmap(mapped);
    job.deed = INCREMENT;
    rig_run(misbehave, 1, 8, &job);
    free(mapped);
}

static void a_wrong_mask_ends_the_kernel(void **state)
{
    emberq_counter counter = {0};

    (void)state;
    assert_faults(SPLIT_VOTE, &counter, "never reaches");
    assert_faults(FOREIGN_MASK, &counter, "missing from the mask");
    assert_faults(ABSENT_SOURCE, &counter, "takes no part");
}

static void a_bad_launch_is_refused(void **state)
{
    uint64_t *total = NULL;

    (void)state;
    assert_mentions(EMBERQ_LAUNCH(stream, double_and_add, 0, 1, &total), "at least one block");
    assert_mentions(EMBERQ_LAUNCH(stream, double_and_add, 1, 1025, &total), "1 to 1024 threads");
    setenv("EMBERQ_HOST_WAVES", "many", 1);
    assert_mentions(EMBERQ_LAUNCH(stream, double_and_add, 1, 1, &total), "from 1 to 256");
    unsetenv("EMBERQ_HOST_WAVES");
    setenv("EMBERQ_WAVE_WIDTH", "48", 1);
    assert_mentions(EMBERQ_LAUNCH(stream, double_and_add, 1, 1, &total), "must be 32 or 64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lanes_part_and_meet_again),
        cmocka_unit_test(parts_of_a_wave_meet_side_by_side),
        cmocka_unit_test(a_block_hears_its_first_thread),
        cmocka_unit_test(outside_a_kernel_the_caller_is_alone),
        cmocka_unit_test(resident_waves_and_divergent_lanes_all_make_progress),
        cmocka_unit_test(launches_in_a_stream_run_in_order),
        cmocka_unit_test(a_read_modify_write_on_mapped_memory_ends_the_kernel),
        cmocka_unit_test(a_wrong_mask_ends_the_kernel),
        cmocka_unit_test(a_bad_launch_is_refused),
    };

    return rig_main(tests, COUNT(tests), 0);
}
