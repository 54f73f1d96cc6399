/* <emberq/emberq.hpp> in kernels. */
#include <thread>
#include <type_traits>

#include "cpp/checks.hpp"
#include "kernels/rig.h"

using namespace std::chrono_literals;
using namespace embq::literals;

static_assert(std::is_trivially_copyable_v<embq::push_ref<awkward>> &&
              std::is_trivially_copyable_v<embq::pop_ref<hit>> &&
              std::is_trivially_copyable_v<embq::call_ref<hit, awkward>> &&
              std::is_trivially_copyable_v<embq::fifo_ref<hit>> &&
              std::is_trivially_copyable_v<embq::counter>);

#ifdef EMBERQ_GPU_COMPILER
template class embq::queue<float4>;
template class embq::fifo<int2>;
#endif

constexpr int blocks = 2;
constexpr int threads = 100; /* so each block ends in a partial wave */
constexpr int grid = blocks * threads;

template <class T> using on_device = embq::atomic_ref<T, EMBERQ_SCOPE_DEVICE>;

struct tally {
    embq::counter handled;
    double sum;
    int lowest;
    int results[grid];
};

struct job {
    embq::pop_ref<hit> in;
    embq::push_ref<awkward> out;
    embq::fifo_ref<int> todo;
    tally *counts;
};

/* Runs a kernel, which leaves each thread's result in the tally. */
#define run_for_tally(kernel, work)                                                                \
    [&] {                                                                                          \
        tally counts_ = {};                                                                        \
                                                                                                   \
        (work).counts = (tally *)rig_allocate(sizeof counts_);                                     \
        rig_run(kernel, blocks, threads, &(work));                                                 \
        rig_collect(&counts_, (work).counts, sizeof counts_);                                      \
        return counts_;                                                                            \
    }()

static int with_result(const tally &counts, int wanted)
{
    int count = 0;

    for (int result : counts.results)
        count += result == wanted;
    return count;
}

static int set_up(void **)
{
    make_fresh("in");
    make_fresh("out");
    return 0;
}

static void supply(int count)
{
    embq::queue<hit> in("in");

    for (int i = 0; i < count; i++)
        in.push({i, 0.5f});
}

constexpr int refused = 77;

EMBERQ_KERNEL(forward, job, work)
{
    work.counts->results[emberq_grid_thread()] = work.in.for_each([&](const hit &found) {
        if (found.index == 9 && work.counts->handled.increment() == 0)
            return refused;
        on_device<double>(work.counts->sum) += found.value;
        on_device<int>(work.counts->lowest).fetch_min(-found.index, std::memory_order_relaxed);
        return work.out.push(awkward(found.index), 60s);
    });
}

static void a_consumer_s_loop_acknowledges_all_but_what_its_body_refuses(void **)
{
    constexpr int count = 500;
    embq::pop_port<hit> in("in");
    embq::push_port<awkward> out("out");
    job work = {in.gpu(), out.gpu(), {}, nullptr};
    int seen[count] = {};

    supply(count);
    in.seal();

    tally counts = run_for_tally(forward, work);

    assert_int_equal(with_result(counts, refused), 1);
    assert_int_equal(with_result(counts, -EPIPE), grid - 1);
    assert_true(counts.sum == count * 0.5 && counts.lowest == 1 - count);
    out.seal();
    out.finish();
    for (const awkward &each : embq::queue<awkward>("out"))
        seen[each.number]++;
    for (int times : seen)
        assert_int_equal(times, 1);
    assert_throws(embq::push_port<awkward>("out"), EPIPE, "sealed");
}

static void a_consumer_s_loop_ends_at_another_size_and_at_a_stop(void **)
{
    embq::queue<int> numbers("in");
    embq::pop_port<hit> in("in");
    job work = {in.gpu(), {}, {}, nullptr};

    numbers.push(5);
    assert_int_equal(with_result(run_for_tally(forward, work), -EMSGSIZE), grid);
    in = embq::pop_port<hit>("out");
    work.in = in.gpu();
    in.stop();
    assert_int_equal(with_result(run_for_tally(forward, work), -ECANCELED), grid);

    embq::held<int> number = numbers.acquire(1min);

    assert_true(number && *number == 5 && number.deliveries() == 1);
}

EMBERQ_KERNEL(diverge, job, work)
{
    int me = (int)emberq_grid_thread();
    hit got;
    int result = me % 3 == 0 ? work.todo.push(me, 0) : work.in.pop(got, 1ms);

    work.counts->results[me] = result;
}

static void divergent_callers_each_get_their_own_result(void **)
{
    embq::pop_port<hit> in("in");
    embq::fifo<int> todo(10);
    job work = {in.gpu(), {}, todo.gpu(), nullptr};
    tally counts = run_for_tally(diverge, work);
    int late = 0;

    for (int me = 0; me < grid; me++) {
        late += counts.results[me] == -ETIMEDOUT;
        assert_true(counts.results[me] == -EAGAIN ||
                    counts.results[me] == (me % 3 ? -ETIMEDOUT : 0));
    }
    assert_true(with_result(counts, 0) == 10 && late > 0);
}

static int set_up_calls(void **)
{
    make_fresh("in", 0, EMBERQ_KIND_CALLS);
    return 0;
}

/* Over a port's usual max_reply. */
struct row {
    int first, middle[3000], last;
};

struct calling {
    embq::call_ref<int, hit> hits;
    embq::call_ref<int, row> rows;
    row *fetched;
    tally *counts;
};

constexpr int wrong = 78;

/* Odd threads ask for a hit, and even ones for a row. */
EMBERQ_KERNEL(ask, calling, work)
{
    int me = (int)emberq_grid_thread();
    row &mine = work.fetched[me / 2];
    hit found = {0, 0};
    int result;

    if (me % 2)
        result = work.hits.call(me, found, 60s);
    else
        result = work.rows.call(me, mine);

    int first = me % 2 ? found.index : mine.first;
    int last = me % 2 ? (int)found.value : mine.last;
    int wanted = result == 0 ? me + 1 : 0;

    work.counts->results[me] = first == wanted && last == wanted ? result : wrong;
}

static void a_kernel_s_call_gives_a_whole_reply_or_none(void **)
{
    embq::call_port<int, hit> hits("in");
    embq::call_port<int, row> rows("in");
    calling work = {hits.gpu(), rows.gpu(), (row *)rig_allocate(grid / 2 * sizeof(row)), nullptr};
    std::thread server([] {
        struct {
            row whole = {-1, {}, -1};
            char more = 0;
        } longer;
        embq::queue<int> requests("in");

        for (int i = 0; i < grid; i++) {
            embq::held<int> next = requests.acquire();

            if (*next % 5 == 1)
                next.reply(-1);
            else if (*next % 5 == 2)
                next.reply(longer);
            else if (*next % 5 == 3)
                next.ack();
            else if (*next % 2)
                next.reply(hit{*next + 1, (float)(*next + 1)});
            else
                next.reply(row{*next + 1, {}, *next + 1});
        }
    });
    tally counts = run_for_tally(ask, work);
    const int wanted[] = {0, -EMSGSIZE, -EMSGSIZE, -ECONNABORTED, 0};

    server.join();
    emberq_device_free(work.fetched);
    for (int me = 0; me < grid; me++)
        assert_int_equal(counts.results[me], wanted[me % 5]);
}

EMBERQ_KERNEL(ask_briefly, calling, work)
{
    hit found;

    work.counts->results[emberq_grid_thread()] = work.hits.call(1, found, 1ms);
}

static void a_kernel_s_call_ends_with_its_timeout(void **)
{
    embq::call_port<int, hit> hits("in");
    calling work = {hits.gpu(), {}, nullptr, nullptr};

    assert_int_equal(with_result(run_for_tally(ask_briefly, work), -ETIMEDOUT), grid);
}

EMBERQ_KERNEL(answer, job, work)
{
    work.counts->results[emberq_grid_thread()] =
        work.in.serve([](const hit &found) { return awkward(2 * found.index); });
}

static void a_kernel_serves_until_the_stream_ends(void **)
{
    embq::pop_port<hit> in("in", embq::calls);
    job work = {in.gpu(), {}, {}, nullptr};
    int right = 0;
    std::thread caller([&] {
        embq::queue<hit> doubles("in");

        for (int i = 0; i < 20; i++)
            right += doubles.call<awkward>({i, 0}).number == 2 * i;
        doubles.seal();
    });
    tally counts = run_for_tally(answer, work);

    caller.join();
    assert_int_equal(right, 20);
    assert_int_equal(with_result(counts, -EPIPE), grid);
}

static void a_request_goes_back_if_its_reply_cannot_be_sent(void **)
{
    embq::pop_port<hit> in("in");
    job work = {in.gpu(), {}, {}, nullptr};

    supply(grid);
    assert_int_equal(with_result(run_for_tally(answer, work), -EPROTOTYPE), grid);
    in.finish();
    assert_true(embq::queue<hit>("in").pop(1min).has_value());
}

EMBERQ_KERNEL(seed, embq::fifo_ref<int>, todo)
{
    todo.reset();
    todo.push(12);
}

/* Counts the ways to climb stairs in steps of one or two. */
EMBERQ_KERNEL(climb, job, work)
{
    work.counts->results[emberq_grid_thread()] = work.todo.for_each([&](int stairs) {
        if (stairs == 0)
            work.counts->handled.increment(1, EMBERQ_SCOPE_DEVICE);
        for (int left = stairs - 1; left >= 0 && left >= stairs - 2; left--)
            work.todo.push(left);
    });
}

static void a_work_list_ends_with_its_work_or_its_room(void **)
{
    embq::fifo<int> todo(1000);
    void *memory = rig_allocate(embq::fifo_ref<int>::bytes(2));
    job work = {{}, {}, todo.gpu(), nullptr};

    for (int round = 0; round < 2; round++) {
        rig_run(seed, 1, 1, &work.todo);

        tally counts = run_for_tally(climb, work);

        assert_int_equal(counts.handled.read(), 233);
        assert_int_equal(with_result(counts, -EPIPE), grid);
    }
    work.todo = embq::fifo_ref<int>(memory, 2);
    rig_run(seed, 1, 1, &work.todo);
    assert_int_equal(with_result(run_for_tally(climb, work), -ENOSPC), grid);
    emberq_device_free(memory);
    if (device.is_gpu)
        assert_throws(todo.push(1), ENODEV, "in a GPU's memory");
}

#ifndef EMBERQ_GPU_COMPILER
/* Of a wave, one lane is served and the rest are told to call again. */
EMBERQ_KERNEL(pop_twice, embq::fifo_ref<int>, todo)
{
    int item;

    if (emberq_grid_thread() == 0)
        todo.push(1);
    todo.pop(item), todo.push(2, 0);
    todo.pop(item);
}

constexpr int line_of_the_retry = __LINE__ + 5;
EMBERQ_KERNEL(retry, embq::fifo_ref<int>, todo)
{
    int item;

    while (todo.pop(item, 1min) == -EAGAIN) {
    }
}

static void strict_mode_knows_a_call_by_its_caller_s_line(void **)
{
    embq::fifo<int> todo(1);
    embq::fifo_ref<int> argument = todo.gpu();
    std::string place = "at line " + std::to_string(line_of_the_retry) + ":";

    rig_run(pop_twice, 1, 8, &argument);
    todo.push(1);
    rig_start(retry, 1, 8, &argument);
    assert_mentions(emberq_stream_wait(stream), place.c_str());
}

EMBERQ_KERNEL(rejoin, job, work)
{
    if (emberq_wave_lane() % 2)
        work.todo.push(1, 0);
    work.counts->results[emberq_grid_thread()] = (int)emberq_wave_active() & 3;
}

static void lanes_catch_up_after_a_branch_with_a_call(void **)
{
    embq::fifo<int> todo(grid);
    job work = {{}, {}, todo.gpu(), nullptr};

    assert_int_equal(with_result(run_for_tally(rejoin, work), 3), grid);
}
#endif

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_consumer_s_loop_acknowledges_all_but_what_its_body_refuses,
                               set_up),
        cmocka_unit_test_setup(a_consumer_s_loop_ends_at_another_size_and_at_a_stop, set_up),
        cmocka_unit_test_setup(divergent_callers_each_get_their_own_result, set_up),
        cmocka_unit_test_setup(a_kernel_s_call_gives_a_whole_reply_or_none, set_up_calls),
        cmocka_unit_test_setup(a_kernel_s_call_ends_with_its_timeout, set_up_calls),
        cmocka_unit_test_setup(a_kernel_serves_until_the_stream_ends, set_up_calls),
        cmocka_unit_test_setup(a_request_goes_back_if_its_reply_cannot_be_sent, set_up),
        cmocka_unit_test(a_work_list_ends_with_its_work_or_its_room),
#ifndef EMBERQ_GPU_COMPILER
        cmocka_unit_test(strict_mode_knows_a_call_by_its_caller_s_line),
        cmocka_unit_test(lanes_catch_up_after_a_branch_with_a_call),
#endif
    };

    return rig_main(tests, COUNT(tests), 1);
}
