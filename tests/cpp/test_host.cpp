/* <emberq/emberq.hpp> on CPU threads. */
#include <cmath>
#include <limits>
#include <thread>
#include <type_traits>
#include <vector>

#include "cpp/checks.hpp"

using namespace std::chrono_literals;

template <class Owner>
constexpr bool is_move_only =
    std::is_nothrow_move_constructible_v<Owner> &&std::is_nothrow_move_assignable_v<Owner> &&
    !std::is_copy_constructible_v<Owner> && !std::is_copy_assignable_v<Owner>;

static_assert(is_move_only<embq::queue<hit>> && is_move_only<embq::held<awkward>> &&
              is_move_only<embq::push_port<hit>> && is_move_only<embq::pop_port<hit>> &&
              is_move_only<embq::call_port<hit, int>> && is_move_only<embq::fifo<hit>>);

static int set_up(void **)
{
    make_fresh("hits", 4096);
    return 0;
}

static void a_stream_ends_and_a_timeout_does_not(void **)
{
    embq::queue<hit> hits("hits");
    hits.push({7, 0.5f});
    std::optional<hit> next = hits.pop();
    int pushed = 0;
    int seen = 0;

    assert_true(next && next->index == 7 && next->value == 0.5f);
    assert_false(hits.pop(0s) || hits.pop(-1s) || hits.pop(0.001s) || hits.ended());
    while (hits.push({pushed, 0}, 1ms))
        pushed++;
    assert_false(hits.push({0, 0}, -1ns));
    hits.seal();
    assert_throws(hits.push({0, 0}), EPIPE, "sealed");
    assert_false(hits.ended());

    for (const hit &each : hits) {
        assert_int_equal(each.index, seen++);
        if (seen == 3)
            break;
    }
    for (const hit &each : hits)
        assert_int_equal(each.index, seen++);
    assert_true(seen == pushed && pushed > 3);
    assert_false(hits.pop() || hits.pop(std::chrono::hours::max()) || hits.acquire());
    assert_true(hits.ended());
}

static void failures_throw_with_their_errno_and_sentence(void **)
{
    emberq_options options = EMBERQ_OPTIONS_INIT;
    embq::queue<hit> hits("hits");

    options.flags = EMBERQ_NO_CREATE;
    assert_throws(embq::queue<hit>("missing", options), ENOENT, "missing");
    emberq_interrupt(hits.handle());
    assert_throws(hits.pop(), EINTR, emberq_error());

    embq::queue<hit> moved = std::move(hits);

    /* NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move) */
    assert_throws(hits.pop(), EINVAL, "NULL");
    assert_int_equal(emberq_delete("hits", nullptr), 0);
    assert_throws(moved.pop(1ms), EIDRM, "deleted");
}

static void a_message_of_another_size_stays_queued(void **)
{
    embq::queue<hit> hits("hits");
    embq::queue<int> numbers("hits");

    numbers.push(5);
    assert_throws(hits.pop(), EMSGSIZE, "4 bytes");
    assert_throws((void)hits.acquire(), EMSGSIZE, "4 bytes and the type 8");
    assert_throws(hits.begin(), EMSGSIZE, "4 bytes");

    embq::held<int> number = numbers.acquire();

    assert_true(*number == 5 && number.deliveries() == 1);
}

static void a_record_type_of_another_size_is_refused(void **)
{
    const char *sizes = "have 4 bytes, and those of queue 'typed' have 8";
    emberq_options options = EMBERQ_OPTIONS_INIT;

    options.record_type =
        R"({"size": 8, "fields": [{"name": "id", "type": "uint64", "offset": 0}]})";
    embq::queue<hit>("typed", options).push({1, 2});
    assert_throws(embq::queue<int>("typed"), EMSGSIZE, sizes);
    assert_throws(embq::push_port<int>("typed"), EMSGSIZE, sizes);
    assert_throws(embq::pop_port<int>("typed"), EMSGSIZE, sizes);
    assert_non_null(embq::push_port<hit>("typed").handle());
}

static void a_held_message_goes_back_unless_it_is_acknowledged(void **)
{
    embq::queue<awkward> jobs("hits");
    embq::held<awkward> job;

    jobs.push(awkward(1));
    jobs.push(awkward(2));
    jobs.seal();
    assert_throws(auto lost = jobs.acquire(); jobs.push(*lost), EPIPE, "sealed");
    job = jobs.acquire();
    assert_true(job->number == 1 && job.deliveries() == 2);
    assert_int_equal((uintptr_t)std::addressof(*job) % alignof(awkward), 0);
    job = jobs.acquire();
    job.keep();
    assert_true(job->number == 2 && job.deliveries() == 1);
    assert_int_equal(jobs.pop()->number, 1);

    assert_false(jobs.acquire() || jobs.pop() || jobs.ended());
    job.nack();
    job = jobs.acquire(0s);
    job.ack();
    assert_true(!job && job->number == 2 && job.deliveries() == 2);
    assert_throws(job.ack(), EINVAL, "no message is held");
    assert_true(jobs.ended());
}

static void a_held_message_outlives_its_queue(void **)
{
    embq::queue<int> numbers("hits");

    numbers.push(1);
    numbers.push(2);

    embq::held<int> first = numbers.acquire();
    embq::held<int> second = numbers.acquire();

    numbers = embq::queue<int>("hits");
    assert_false(numbers.pop(0s).has_value());
    first.ack();
    second = {};
    assert_true(numbers.pop(0s) == 2 && !numbers.pop(0s));
}

static void each_caller_gets_its_own_reply(void **)
{
    embq::queue<int> requests("doubles", embq::calls);
    std::vector<std::thread> callers;
    embq::counter right;
    std::thread server([&] {
        while (embq::held<int> next = requests.acquire()) {
            if (*next % 10 == 0)
                next.keep();
            if (*next % 7 != 0 || next.deliveries() > 1)
                next.reply(awkward(2 * *next));
        }
    });

    callers.reserve(3);
    for (int first = 0; first < 300; first += 100)
        callers.emplace_back([&right, first] {
            embq::queue<int> doubles("doubles");

            for (int i = first; i < first + 100; i += 2) {
                right.increment(doubles.call<awkward>(i).number == 2 * i);
                right.increment(doubles.call<awkward>(i + 1, 1min)->number == 2 * i + 2);
            }
        });
    for (std::thread &caller : callers)
        caller.join();

    embq::queue<int> late("doubles");

    late.seal();
    server.join();
    assert_int_equal(right.read(), 300);
    assert_throws(late.call<int>(1), EPIPE, "sealed");
}

static void a_call_gives_a_whole_reply_or_none(void **)
{
    embq::queue<int> caller("sizes", embq::calls);
    embq::queue<int> requests("sizes");

    assert_false(caller.call<hit>(1, 1ms).has_value());

    embq::held<int> slow = requests.acquire();
    std::thread server([&] {
        embq::held<int> next = requests.acquire();

        slow.reply(hit{*slow, 0});
        next.reply(hit{*next, 0});
        requests.acquire().reply('x');
        requests.acquire().reply(awkward(1));
        requests.acquire().ack();
    });

    assert_int_equal(caller.call<hit>(2).index, 2);
    assert_throws(caller.call<hit>(3), EMSGSIZE, "reply has 1 bytes and the type 8");
    assert_throws((void)caller.call<hit>(4, 1min), EMSGSIZE, "reply has 128 bytes and the type 8");
    assert_throws(caller.call<hit>(5), ECONNABORTED, "no reply");
    server.join();
    assert_throws(slow.reply(1), EINVAL, "no message is held");
    emberq_interrupt(caller.handle());
    assert_throws(caller.call<hit>(6), EINTR, emberq_error());
}

static void calls_and_pushes_keep_to_their_kind_of_queue(void **)
{
    using port = embq::call_port<int, int>;
    embq::queue<int> plain("hits");
    emberq_options options = EMBERQ_OPTIONS_INIT;

    assert_throws(plain.call<int>(1), EPROTOTYPE, "--calls");
    assert_throws(embq::queue<int>("hits", embq::calls), EPROTOTYPE, "--calls");
    assert_throws(embq::pop_port<int>("hits", embq::calls), EPROTOTYPE, "--calls");
    assert_throws(port("hits"), EPROTOTYPE, "--calls");
    plain.push(1);

    embq::held<int> message = plain.acquire();

    assert_throws(message.reply(1), EPROTOTYPE, "--calls");
    message.ack();

    options.record_type =
        R"({"size": 8, "fields": [{"name": "id", "type": "uint64", "offset": 0}]})";
    assert_throws(embq::queue<hit>("asked", embq::calls, options).push({}), EPROTOTYPE, "call");
    assert_throws(port("asked"), EMSGSIZE, "have 4 bytes, and those of queue 'asked' have 8");
}

template <class Rep, class Period = std::ratio<1>> static emberq_i64 nanoseconds(Rep count)
{
    std::chrono::duration<Rep, Period> duration(count);

    assert_int_equal(embq::detail::timeout(duration).nanoseconds(),
                     embq::detail::nanoseconds_of(duration));
    return embq::detail::nanoseconds_of(duration);
}

static void durations_round_up_and_never_overflow(void **)
{
    const emberq_i64 longest = std::numeric_limits<emberq_i64>::max();
    const emberq_i64 rows[][2] = {
        {nanoseconds<int, std::milli>(5), 5000000},
        {nanoseconds<signed char>(-1), 0},
        {nanoseconds<long, std::nano>(-longest - 1), 0},
        {nanoseconds<long, std::nano>(longest), longest},
        {nanoseconds<unsigned long, std::nano>(~0UL), EMBERQ_FOREVER},
        {nanoseconds(longest / 1000000000), longest / 1000000000 * 1000000000},
        {nanoseconds(longest / 1000000000 + 1), EMBERQ_FOREVER},
        {nanoseconds<long, std::exa>(1), EMBERQ_FOREVER},
        {nanoseconds<long, std::pico>(1), 1},
        {nanoseconds<long, std::pico>(2000), 2},
        {nanoseconds<long, std::pico>(2001), 3},
        {nanoseconds<int, std::ratio<1, 3>>(1), 333333334},
        {nanoseconds(0.25f), 250000000},
        {nanoseconds(1.5L), 1500000000},
        {nanoseconds<double, std::atto>(std::numeric_limits<double>::denorm_min()), 1},
        {nanoseconds(std::numeric_limits<double>::max()), EMBERQ_FOREVER},
        {nanoseconds(INFINITY), EMBERQ_FOREVER},
        {nanoseconds(-INFINITY), 0},
        {nanoseconds(NAN), 0},
    };

    for (const auto &row : rows)
        assert_int_equal(row[0], row[1]);
}

static void cpu_threads_share_a_fifo(void **)
{
    const int count = 2000;
    embq::fifo<awkward> items(3);
    embq::counter done;
    std::thread producer([&] {
        for (int i = 0; i < count; i++)
            items.push(awkward(i));
        done.increment();
    });

    for (int i = 0; i < count; i++)
        assert_int_equal(items.pop()->number, i);
    assert_int_equal(done.wait(1, 1min), 0);
    producer.join();
    assert_false(items.pop(1ms).has_value());
    for (int i = 0; i < 5; i++)
        assert_int_equal(items.push(awkward(i), 1ms), i < 3);

    embq::fifo<awkward> moved = std::move(items);

    assert_int_equal(moved.pop(0s)->number, 0);
    /* NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move) */
    assert_throws(items.pop(), EINVAL, "moved from");
    assert_throws(embq::fifo<int>(0), EINVAL, "capacity is from 1 to 2147483647, not 0");
    assert_throws(embq::fifo<int>(1UL << 31), EINVAL, "not 2147483648");
}

static void a_work_list_goes_on_after_a_body_has_thrown(void **)
{
    embq::fifo<int> todo(64);
    embq::counter leaves;
    auto halve = [&](int size) {
        if (size == 1)
            leaves.increment();
        for (int half = 0; size > 1 && half < 2; half++)
            todo.push(size / 2);
    };

    todo.push(5);
    todo.push(64);
    assert_throws(todo.for_each([](int) { embq::fifo<int>(0); }), EINVAL, "capacity");

    std::thread other([&] { todo.for_each(halve); });

    todo.for_each(halve);
    other.join();
    assert_int_equal(leaves.read(), 64);

    todo.push(128);
    assert_throws(todo.for_each(halve), ENOSPC, "overflowed");
    assert_throws(todo.for_each(halve), ENOSPC, "overflowed");
    todo.reset();
    todo.push(2);
    todo.for_each(halve);
    assert_int_equal(leaves.read(), 66);
}

extern int row_of_unknown_size[];

static void a_c_call_takes_an_array_of_unknown_size(void **)
{
    alignas(16) unsigned char memory[embq::fifo_ref<int[3]>::bytes(1)] = {};
    emberq_fifo rows = emberq_fifo_at(memory, sizeof(int[3]), 1);
    int row[3] = {};

    assert_int_equal(emberq_fifo_push(rows, &row_of_unknown_size, 0), 0);
    assert_int_equal(emberq_fifo_pop(rows, &row, 0), 0);
    assert_int_equal(row[2], 3);
}

int row_of_unknown_size[] = {1, 2, 3};

static void an_atomic_s_wait_ends_with_a_change(void **)
{
    int flag = 0;
    int payload = 0;
    std::thread writer([&] {
        payload = 5;
        embq::atomic_thread_fence(std::memory_order_release);
        embq::atomic_ref(flag).store(1, std::memory_order_relaxed);
    });

    embq::atomic_ref(flag).wait(0, std::memory_order_consume);
    assert_int_equal(payload, 5);
    writer.join();
}

#ifdef __cpp_lib_atomic_ref
static emberq_u64 next_random()
{
    static emberq_u64 state = 13;

    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return state ^ state >> 32;
}

enum class colour : long {
};

template <class T> static T any_value()
{
    static double targets[64];

    if constexpr (std::is_pointer_v<T>)
        return &targets[next_random() % 64];
    else if constexpr (std::is_floating_point_v<T>)
        return (T)(int)next_random() / 1024;
    else
        return (T)next_random();
}

/* One call, whose result and `expected` are both returned. It is the same for either class. */
template <class Ref, class T = typename Ref::value_type>
static T call(Ref ref, emberq_u64 which, T value, T &expected)
{
    switch (which) {
    case 0:
        return ref = value;
    case 1:
        return ref.exchange(value, std::memory_order_acq_rel);
    case 2:
        return ref.compare_exchange_strong(expected, value) ? value : expected;
    case 3:
        while (!ref.compare_exchange_weak(expected, value, std::memory_order_release,
                                          std::memory_order_acquire)) {
        }
        return ref;
    }
    if constexpr (!std::is_enum_v<T>) {
        typename Ref::difference_type amount = 3;

        if constexpr (!std::is_pointer_v<T>)
            amount = value;
        if (which < 8)
            return which == 4   ? ref.fetch_add(amount)
                   : which == 5 ? ref.fetch_sub(amount)
                   : which == 6 ? ref += amount
                                : ref -= amount;
    }
    if constexpr (std::is_integral_v<T> || std::is_pointer_v<T>)
        if (which < 12)
            return which == 8 ? ++ref : which == 9 ? --ref : which == 10 ? ref++ : ref--;
    if constexpr (std::is_integral_v<T>)
        return which == 12   ? ref.fetch_and(value)
               : which == 13 ? ref.fetch_or(value)
               : which == 14 ? ref.fetch_xor(value)
               : which == 15 ? ref &= value
               : which == 16 ? ref |= value
                             : ref ^= value;
    return ref.load(std::memory_order_acquire);
}

template <class T> static void compare_with_the_standard_s()
{
    T ours = any_value<T>();
    T theirs = ours;

    static_assert(embq::atomic_ref<T>::is_always_lock_free &&
                  embq::atomic_ref<T>::required_alignment ==
                      std::atomic_ref<T>::required_alignment);
    for (int step = 0; step < 2000; step++) {
        emberq_u64 which = next_random() % 18;
        T value = any_value<T>();
        T our_guess = next_random() % 2 ? ours : value;
        T their_guess = our_guess;

        assert_true(call(embq::atomic_ref<T>(ours), which, value, our_guess) ==
                    call(std::atomic_ref<T>(theirs), which, value, their_guess));
        assert_true(ours == theirs && our_guess == their_guess);
        if constexpr (!std::is_enum_v<T>) {
            embq::atomic_ref<T, EMBERQ_SCOPE_DEVICE> ref(ours);

            value = any_value<T>();
            assert_true((step % 2 ? ref.fetch_min(value) : ref.fetch_max(value)) == theirs);
            theirs = (value < theirs) == step % 2 ? value : theirs;
            assert_true(ours == theirs);
        }
    }
}
#endif

static void atomic_ref_agrees_with_the_standard_s(void **)
{
#ifdef __cpp_lib_atomic_ref
    compare_with_the_standard_s<int>();
    compare_with_the_standard_s<unsigned long>();
    compare_with_the_standard_s<float>();
    compare_with_the_standard_s<double *>();
    compare_with_the_standard_s<colour>();
#else
    skip_because("this C++ library has no std::atomic_ref");
#endif
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_stream_ends_and_a_timeout_does_not, set_up),
        cmocka_unit_test_setup(failures_throw_with_their_errno_and_sentence, set_up),
        cmocka_unit_test_setup(a_message_of_another_size_stays_queued, set_up),
        cmocka_unit_test_setup(a_held_message_goes_back_unless_it_is_acknowledged, set_up),
        cmocka_unit_test_setup(a_held_message_outlives_its_queue, set_up),
        cmocka_unit_test(a_record_type_of_another_size_is_refused),
        cmocka_unit_test(each_caller_gets_its_own_reply),
        cmocka_unit_test(a_call_gives_a_whole_reply_or_none),
        cmocka_unit_test_setup(calls_and_pushes_keep_to_their_kind_of_queue, set_up),
        cmocka_unit_test(durations_round_up_and_never_overflow),
        cmocka_unit_test(cpu_threads_share_a_fifo),
        cmocka_unit_test(a_work_list_goes_on_after_a_body_has_thrown),
        cmocka_unit_test(a_c_call_takes_an_array_of_unknown_size),
        cmocka_unit_test(an_atomic_s_wait_ends_with_a_change),
        cmocka_unit_test(atomic_ref_agrees_with_the_standard_s),
    };

    return cmocka_run_group_tests(tests, test_daemon_setup, test_daemon_teardown);
}
