/* Twin kernels, c_NAME and cpp_NAME, which do the same with the C calls and with the classes. */
#include <bit> /* its names are found through a duration's namespace too */

#include <emberq/emberq.hpp>

using namespace embq::literals;

#define PROBE extern "C" __global__ void

struct pair {
    emberq_u64 first, second;
};

PROBE c_port_push(emberq_gpu port, emberq_i64 timeout, int *results)
{
    pair value = {emberq_grid_thread(), (emberq_u64)timeout};

    results[emberq_grid_thread()] = emberq_gpu_push_value(port, &value, timeout);
}

PROBE cpp_port_push(embq::push_ref<pair> port, emberq_i64 timeout, int *results)
{
    pair value = {emberq_grid_thread(), (emberq_u64)timeout};

    results[emberq_grid_thread()] = port.push(value, timeout);
}

PROBE c_port_pop(emberq_gpu port, emberq_i64 timeout, emberq_u64 *results)
{
    pair value;
    int result = emberq_gpu_pop_value(port, &value, timeout);

    results[emberq_grid_thread()] = result ? 0 : value.first + value.second;
}

PROBE cpp_port_pop(embq::pop_ref<pair> port, emberq_i64 timeout, emberq_u64 *results)
{
    pair value;
    int result = port.pop(value, timeout);

    results[emberq_grid_thread()] = result ? 0 : value.first + value.second;
}

PROBE c_port_loop(emberq_gpu port, emberq_u64 *results)
{
    emberq_gpu_message message;
    emberq_u64 sum = 0;
    int result;

    EMBERQ_FOR_EACH (port, &message, &result) {
        sum += ((const pair *)message.data)->first;
        emberq_gpu_ack(port, &message);
    }
    results[emberq_grid_thread()] = sum + result;
}

PROBE cpp_port_loop(embq::pop_ref<pair> port, emberq_u64 *results)
{
    emberq_u64 sum = 0;
    int result = port.for_each([&](const pair &value) { sum += value.first; });

    results[emberq_grid_thread()] = sum + result;
}

PROBE c_fifo_push(emberq_fifo fifo, emberq_i64 timeout, int *results)
{
    pair value = {emberq_grid_thread(), (emberq_u64)timeout};

    results[emberq_grid_thread()] = emberq_fifo_push(fifo, &value, timeout);
}

PROBE cpp_fifo_push(embq::fifo_ref<pair> fifo, emberq_i64 timeout, int *results)
{
    pair value = {emberq_grid_thread(), (emberq_u64)timeout};

    results[emberq_grid_thread()] = fifo.push(value, timeout);
}

PROBE c_fifo_pop(emberq_fifo fifo, emberq_i64 timeout, emberq_u64 *results)
{
    pair value;
    int result = emberq_fifo_pop(fifo, &value, timeout);

    results[emberq_grid_thread()] = result ? 0 : value.first + value.second;
}

PROBE cpp_fifo_pop(embq::fifo_ref<pair> fifo, emberq_i64 timeout, emberq_u64 *results)
{
    pair value;
    int result = fifo.pop(value, timeout);

    results[emberq_grid_thread()] = result ? 0 : value.first + value.second;
}

/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): it cannot see the item's size */

PROBE c_fifo_loop(emberq_fifo fifo, emberq_u64 *results)
{
    pair value;
    emberq_u64 sum = 0;
    int result;

    EMBERQ_FIFO_FOR_EACH (fifo, &value, &result)
        sum += value.first;
    results[emberq_grid_thread()] = sum + result;
}

PROBE cpp_fifo_loop(embq::fifo_ref<pair> fifo, emberq_u64 *results)
{
    emberq_u64 sum = 0;
    int result = fifo.for_each([&](const pair &value) { sum += value.first; });

    results[emberq_grid_thread()] = sum + result;
}

/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */

PROBE c_wait(const emberq_counter *counter, int *results)
{
    results[emberq_grid_thread()] = emberq_counter_wait(counter, 1, 5000000, EMBERQ_SCOPE_SYSTEM);
}

PROBE cpp_wait(const embq::counter *counter, int *results)
{
    results[emberq_grid_thread()] = counter->wait(1, 5ms);
}

PROBE c_atomic(int *words, emberq_counter *counter)
{
    int *word = &words[emberq_grid_thread()];
    int seen = emberq_atomic_min_signed(word, -1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);

    if (emberq_atomic_cas(word, seen, 1, EMBERQ_SEQ_CST, EMBERQ_SCOPE_DEVICE) == seen)
        emberq_counter_increment(counter, 1, EMBERQ_SCOPE_DEVICE);
}

PROBE cpp_atomic(int *words, embq::counter *counter)
{
    embq::atomic_ref<int, EMBERQ_SCOPE_DEVICE> word(words[emberq_grid_thread()]);
    int seen = word.fetch_min(-1, EMBERQ_RELAXED);

    if (word.compare_exchange_strong(seen, 1))
        counter->increment(1, EMBERQ_SCOPE_DEVICE);
}
