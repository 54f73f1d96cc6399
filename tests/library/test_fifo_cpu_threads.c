/* The FIFO between CPU threads, and the mistakes with it that the host back end finds. */
#include <pthread.h>

#include "kernels/fifo_rig.h"

#define CREW 4U
#define EACH 5000U

static emberq_fifo fifo;
static uint32_t next_member;
static uint32_t visits[CREW * EACH];
static struct tally tally;

static void start(uint64_t capacity)
{
    rig_fifo_free(fifo);
    fifo = rig_fifo(sizeof(uint32_t), capacity);
    next_member = 0;
    memset(visits, 0, sizeof visits);
    memset(&tally, 0, sizeof tally);
}

static void run_crew(void *(*work)(void *), uint32_t count)
{
    pthread_t threads[2 * CREW];

    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, NULL), 0);
    for (uint32_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* A producer marks each item with a plain store, which its consumer must see. */
static void *trade(void *unused)
{
    uint32_t me = BUMP(&next_member);
    uint32_t least[CREW] = {0};

    for (uint32_t i = 0; i < EACH && me < CREW; i++) {
        visits[me * EACH + i] = 1;
        BUMP(&tally.of[-emberq_fifo_push(fifo, &(uint32_t){me * EACH + i}, PATIENCE)]);
    }
    for (uint32_t i = 0, item = 0; i < EACH && me >= CREW; i++) {
        if (emberq_fifo_pop(fifo, &item, PATIENCE) == 0 && item >= least[item / EACH]) {
            least[item / EACH] = item + 1;
            visits[item]++;
        }
    }
    return unused;
}

static void each_item_comes_once_and_in_its_thread_s_order(void **state)
{
    static const uint64_t capacities[] = {3, 16, 1000};

    (void)state;
    for (size_t i = 0; i < COUNT(capacities); i++) {
        start(capacities[i]);
        run_crew(trade, 2 * CREW);
        assert_int_equal(tally.of[0], CREW * EACH);
        for (size_t item = 0; item < COUNT(visits); item++)
            assert_int_equal(visits[item], 2);
    }
}

static void *explore(void *unused)
{
    uint32_t node = 0;
    int result;

    EMBERQ_FIFO_FOR_EACH (fifo, &node, &result) {
        visits[node]++;
        for (uint32_t child = 2 * node + 1; child <= 2 * node + 2; child++)
            if (child < COUNT(visits))
                emberq_fifo_push(fifo, &child, EMBERQ_FOREVER);
    }
    for (size_t i = 0; result == -EPIPE && i < COUNT(visits); i++)
        result = visits[i] == 1 ? result : -EBADMSG;
    BUMP(&tally.of[-result]);
    return unused;
}

static void a_work_list_ends_or_overflows_for_all_its_threads(void **state)
{
    (void)state;
    start(COUNT(visits));
    assert_int_equal(emberq_fifo_push(fifo, &(uint32_t){0}, 0), 0);
    run_crew(explore, CREW);
    assert_int_equal(tally.of[EPIPE], CREW);

    start(100);
    assert_int_equal(emberq_fifo_push(fifo, &(uint32_t){0}, 0), 0);
    run_crew(explore, CREW);
    assert_int_equal(tally.of[ENOSPC], CREW);
}

static void after_an_overflow_the_rest_can_be_popped_and_no_push_waits(void **state)
{
    int (*push)(emberq_fifo, const void *, emberq_i64) = emberq_fifo_push;
    int (*pop)(emberq_fifo, void *, emberq_i64) = emberq_fifo_pop;
    uint32_t item = 0;

    (void)state;
    start(2);
    assert_int_equal(push(fifo, &item, 0), 0);
    explore(NULL);
    assert_int_equal(tally.of[ENOSPC], 1);
    assert_int_equal(push(fifo, &item, EMBERQ_FOREVER), -ENOSPC);
    for (uint32_t expected = 2; expected <= 3; expected++) {
        assert_int_equal(pop(fifo, &item, 0), 0);
        assert_int_equal(item, expected);
    }
    assert_int_equal(pop(fifo, &item, 0), -EAGAIN);
}

static void a_pointer_s_type_does_not_say_how_large_the_item_is(void **state)
{
    struct pair {
        uint32_t first, second;
    } got = {0, 0};

    (void)state;
    rig_fifo_free(fifo);
    fifo = rig_fifo(sizeof got, 1);
    assert_int_equal(emberq_fifo_push(fifo, (uint32_t[]){7, 9}, 0), 0);
    assert_int_equal(emberq_fifo_pop(fifo, &got.first, 0), 0);
    assert_true(got.first == 7 && got.second == 9);
}

EMBERQ_KERNEL(retry_without_a_vote, emberq_fifo, todo)
{
    uint32_t item;

    while (emberq_fifo_pop(todo, &item, PATIENCE) == -EAGAIN) {
    }
}

static void strict_mode_ends_a_loop_that_would_hang_on_amd(void **state)
{
    (void)state;
    start(8);
    assert_int_equal(emberq_fifo_push(fifo, &(uint32_t){0}, 0), 0);
    rig_start(retry_without_a_vote, 1, device.wave_width, &fifo);
    assert_mentions(emberq_stream_wait(stream), "EMBERQ_FIFO_FOR_EACH");
}

EMBERQ_KERNEL(push_one, emberq_fifo, todo)
{
    emberq_fifo_push(todo, &(uint32_t){0}, 0);
}

static void a_kernel_may_not_use_one_in_the_host_s_memory(void **state)
{
    void *address = NULL;
    void *memory = rig_map(&address, emberq_fifo_bytes(4, 8));
    emberq_fifo mapped = emberq_fifo_at(address, 4, 8);

    (void)state;
    rig_start(push_one, 1, 1, &mapped);
    assert_mentions(emberq_stream_wait(stream), "not atomic across PCIe");
    rig_unmap(memory);
}

int main(void)
{
    const struct CMUnitTest threads[] = {
        cmocka_unit_test(each_item_comes_once_and_in_its_thread_s_order),
        cmocka_unit_test(a_work_list_ends_or_overflows_for_all_its_threads),
        cmocka_unit_test(after_an_overflow_the_rest_can_be_popped_and_no_push_waits),
        cmocka_unit_test(a_pointer_s_type_does_not_say_how_large_the_item_is),
    };
    const struct CMUnitTest kernels[] = {
        cmocka_unit_test(strict_mode_ends_a_loop_that_would_hang_on_amd),
        cmocka_unit_test(a_kernel_may_not_use_one_in_the_host_s_memory),
    };
    int failed = cmocka_run_group_tests(threads, NULL, NULL) + rig_main(kernels, COUNT(kernels), 0);

    rig_fifo_free(fifo);
    return failed != 0;
}
