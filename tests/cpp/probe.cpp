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

/* Both know whether the reply was whole. */
template <class Reply>
EMBERQ_MEMBER int call_in_c(emberq_gpu port, const pair &request, Reply &reply, emberq_i64 timeout)
{
    emberq_u32 size;
    int result =
        emberq_gpu_call(port, &request, sizeof request, &reply, sizeof reply, &size, timeout);

    return result == 0 && size != sizeof reply ? -EMSGSIZE : result;
}

PROBE c_call(emberq_gpu port, emberq_i64 timeout, emberq_u64 *results)
{
    pair reply;
    int result = call_in_c(port, {emberq_grid_thread(), (emberq_u64)timeout}, reply, timeout);

    results[emberq_grid_thread()] = result ? result : reply.first + reply.second;
}

PROBE cpp_call(embq::call_ref<pair, pair> port, emberq_i64 timeout, emberq_u64 *results)
{
    pair reply;
    int result = port.call({emberq_grid_thread(), (emberq_u64)timeout}, reply, timeout);

    results[emberq_grid_thread()] = result ? result : reply.first + reply.second;
}

struct row {
    float values[256];
};

PROBE c_long_call(emberq_gpu port, row *rows, int *results)
{
    results[emberq_grid_thread()] =
        call_in_c(port, {emberq_grid_thread(), 0}, rows[emberq_grid_thread()], EMBERQ_FOREVER);
}

PROBE cpp_long_call(embq::call_ref<pair, row> port, row *rows, int *results)
{
    results[emberq_grid_thread()] =
        port.call({emberq_grid_thread(), 0}, rows[emberq_grid_thread()]);
}

PROBE c_serve(emberq_gpu port, int *results)
{
    emberq_gpu_message message;
    int result;

    EMBERQ_FOR_EACH (port, &message, &result) {
        const pair *request = (const pair *)message.data;
        pair reply = {request->second, request->first};

        result = emberq_gpu_reply(port, &message, &reply, sizeof reply, EMBERQ_FOREVER);
        if (result != 0) {
            emberq_gpu_nack(port, &message);
            break;
        }
    }
    results[emberq_grid_thread()] = result;
}

PROBE cpp_serve(embq::pop_ref<pair> port, int *results)
{
    results[emberq_grid_thread()] = port.serve([](const pair &request) {
        return pair{request.second, request.first};
    });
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
