/* EMBERQ_FIFO_FOR_EACH, in kernels. */
#include "kernels/fifo_rig.h"

#define BLOCKS 5U /* more than the host back end has resident */
#define THREADS 100U
#define GRID (BLOCKS * THREADS)

/*
 * Node n has the children n * fan + seeds, and the `fan` - 1 after it, as far as they are below
 * `nodes`. So the seeds lead to each node once: through a tree, or with a fan of 1 through chains.
 */
struct walk {
    emberq_fifo fifos[2]; /* for the even threads, and for the odd */
    uint32_t seeds, fan, nodes;
    int breaks;       /* a lane leaves after its first node */
    uint32_t *visits; /* for each node of each FIFO */
    struct tally *ends, *pushes;
};

EMBERQ_KERNEL(plant, struct walk, job)
{
    emberq_fifo_reset(job.fifos[0]);
    for (uint32_t seed = 0; seed < job.seeds; seed++)
        emberq_fifo_push(job.fifos[0], &seed, 0);
}

EMBERQ_KERNEL(explore, struct walk, job)
{
    uint32_t side = emberq_grid_thread() % 2;
    emberq_fifo fifo = job.fifos[side];
    uint32_t *visits = job.visits + (fifo.private_state != job.fifos[0].private_state) * job.nodes;
    uint32_t node = 0;
    int result;

    EMBERQ_FIFO_FOR_EACH (fifo, &node, &result) {
        for (uint32_t i = 0; i < job.fan; i++) {
            uint32_t child = node * job.fan + job.seeds + i;

            if (child < job.nodes)
                BUMP(&job.pushes->of[-emberq_fifo_push(fifo, &child, EMBERQ_FOREVER)]);
        }
        visits[node]++;
        if (job.breaks)
            break;
        if (node % 3)
            continue;
        emberq_gpu_sleep(node % 64 ? 0 : 20000);
    }

    /* The end shows every body's plain stores. */
    for (uint32_t i = emberq_block_thread(); result == -EPIPE && i < job.nodes; i += THREADS)
        result = visits[i] == 1 ? result : -EBADMSG;
    BUMP(&job.ends->of[-result]);
}

static struct walk walk_of(uint32_t capacity, uint32_t seeds, uint32_t fan, uint32_t nodes)
{
    emberq_fifo fifo = rig_fifo(sizeof(uint32_t), capacity);
    struct walk job = {{fifo, fifo}, seeds, fan, nodes, 0, NULL, NULL, NULL};

    rig_run(plant, 1, 1, &job);
    return job;
}

/* Returns how many nodes were visited. The tallies are left for the caller. */
static uint32_t run_walk(struct walk *job)
{
    size_t count = 2UL * job->nodes + 1;
    uint32_t *visits = (uint32_t *)calloc(count, sizeof *visits);
    uint32_t visited = 0;

    job->visits = (uint32_t *)rig_allocate(count * sizeof *visits);
    job->ends = rig_tally();
    job->pushes = rig_tally();
    rig_run(explore, BLOCKS, THREADS, job);
    rig_collect(visits, job->visits, count * sizeof *visits);
    for (size_t i = 0; i < count; i++) {
        assert_true(visits[i] <= 1);
        visited += visits[i];
    }
    free(visits);
    return visited;
}

static void assert_walks_to_the_end(struct walk *job, uint32_t lists)
{
    assert_int_equal(run_walk(job), lists * job->nodes);
    assert_tally(job->ends, -EPIPE, GRID, 0, 0);
    assert_tally(job->pushes, 0, lists * (job->nodes - job->seeds), 0, 0);
}

static void it_ends_when_the_work_does_and_never_overflows_while_that_fits(void **state)
{
    static const uint32_t walks[][4] = {
        {8, 0, 1, 0},      {1, 1, 1, 300},       {3, 3, 1, 600},
        {70, 70, 1, 5000}, {10000, 1, 2, 20000}, {5000, 2, 70, 5000},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(walks); i++) {
        struct walk job = walk_of(walks[i][0], walks[i][1], walks[i][2], walks[i][3]);

        assert_walks_to_the_end(&job, 1);
        rig_fifo_free(job.fifos[0]);
    }
}

static void the_lanes_of_a_wave_may_work_on_different_lists(void **state)
{
    struct walk job = walk_of(2000, 1, 3, 2000);

    (void)state;
    job.fifos[1] = walk_of(2000, 1, 3, 2000).fifos[0];
    assert_walks_to_the_end(&job, 2);
    rig_fifo_free(job.fifos[0]);
    rig_fifo_free(job.fifos[1]);
}

static void an_overflow_ends_every_loop_until_a_reset(void **state)
{
    struct walk job = walk_of(5, 1, 7, 100000);
    struct tally pushes = {{0}};

    (void)state;
    assert_uint_in_range(run_walk(&job), 1, job.nodes - 1);
    assert_tally(job.ends, -ENOSPC, GRID, 0, 0);
    rig_collect(&pushes, job.pushes, sizeof pushes);
    assert_true(pushes.of[0] >= 5 && pushes.of[ENOSPC] >= 1);

    assert_int_equal(run_walk(&job), 0);
    assert_tally(job.ends, -ENOSPC, GRID, 0, 0);
    assert_tally(job.pushes, 0, 0, 0, 0);

    job.fan = 1;
    job.nodes = 50;
    rig_run(plant, 1, 1, &job);
    assert_walks_to_the_end(&job, 1);
    rig_fifo_free(job.fifos[0]);
}

static void a_break_finishes_its_item_and_leaves_the_rest_to_others(void **state)
{
    struct walk job = walk_of(40, 40, 1, 200);

    (void)state;
    job.breaks = 1;
    assert_int_equal(run_walk(&job), 200);
    assert_tally(job.ends, 0, 200, -EPIPE, GRID - 200);
    assert_tally(job.pushes, 0, 160, 0, 0);
    rig_fifo_free(job.fifos[0]);
}

static void a_bad_fifo_ends_its_own_lanes_loops(void **state)
{
    struct walk job = walk_of(4, 1, 1, 100);

    (void)state;
    job.fifos[1] = emberq_fifo_at(NULL, 0, 0);
    assert_int_equal(run_walk(&job), 100);
    assert_tally(job.ends, -EPIPE, GRID / 2, -EINVAL, GRID / 2);
    assert_tally(job.pushes, 0, 99, 0, 0);
    rig_fifo_free(job.fifos[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_ends_when_the_work_does_and_never_overflows_while_that_fits),
        cmocka_unit_test(the_lanes_of_a_wave_may_work_on_different_lists),
        cmocka_unit_test(an_overflow_ends_every_loop_until_a_reset),
        cmocka_unit_test(a_break_finishes_its_item_and_leaves_the_rest_to_others),
        cmocka_unit_test(a_bad_fifo_ends_its_own_lanes_loops),
    };

    return rig_main(tests, COUNT(tests), 0);
}
