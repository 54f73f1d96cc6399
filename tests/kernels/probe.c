/*
 * One kernel for each device call, so that tests can read the code that compilers make of it. It
 * is device code alone, and so also the input for the run-time compilers. Sizes and timeouts are
 * arguments, so that no path is optimised away. Values are local, and buffers are in global memory.
 */
#include <emberq/counter.h>
#include <emberq/fifo.h>
#include <emberq/gpu.h>
#include <emberq/log.h>

#ifdef EMBERQ_GPU_COMPILER
#define PROBE extern "C" __global__ void
#else
#define PROBE __attribute__((unused)) static void
#endif

struct pair {
    emberq_u64 first, second;
};

PROBE probe_empty(int *results)
{
    results[emberq_grid_thread()] = 0;
}

PROBE probe_push_value(emberq_gpu queue, emberq_i64 timeout, int *results)
{
    struct pair pair = {emberq_grid_thread(), (emberq_u64)timeout};

    results[emberq_grid_thread()] = emberq_gpu_push_value(queue, &pair, timeout);
}

PROBE probe_pop_value(emberq_gpu queue, emberq_i64 timeout, emberq_i64 *results)
{
    struct pair pair;
    int result = emberq_gpu_pop_value(queue, &pair, timeout);

    results[emberq_grid_thread()] = result ? result : (emberq_i64)(pair.first + pair.second);
}

PROBE probe_push(emberq_gpu queue, emberq_i64 timeout, const char *buffers, int *sizes)
{
    emberq_u64 me = emberq_grid_thread();

    sizes[me] = emberq_gpu_push(queue, buffers + me * 4096, sizes[me], timeout);
}

PROBE probe_gather(emberq_gpu queue, emberq_i64 timeout, const emberq_u64 *prefixes,
                   const char *buffers, int *sizes)
{
    emberq_u64 me = emberq_grid_thread();

    sizes[me] = emberq_gpu_push_gather(queue, &prefixes[me], sizeof *prefixes, buffers + me * 4096,
                                       sizes[me], timeout);
}

PROBE probe_push_block(emberq_gpu queue, emberq_i64 timeout, const char *data, emberq_u32 size,
                       int *results)
{
    results[emberq_grid_thread()] = emberq_gpu_push_block(queue, data, size, timeout);
}

PROBE probe_pop(emberq_gpu queue, emberq_i64 timeout, char *buffers, emberq_u32 capacity,
                emberq_u32 *sizes)
{
    emberq_u64 me = emberq_grid_thread();

    emberq_gpu_pop(queue, buffers + me * capacity, capacity, &sizes[me], timeout);
}

PROBE probe_acquire(emberq_gpu queue, emberq_i64 timeout, emberq_i64 *results)
{
    emberq_gpu_message message;
    int result = emberq_gpu_acquire(queue, &message, timeout);

    results[emberq_grid_thread()] = result ? result : *(const emberq_i64 *)message.data;
    emberq_gpu_ack(queue, &message);
}

PROBE probe_ack(emberq_gpu queue, const emberq_gpu_message *messages)
{
    emberq_gpu_ack(queue, &messages[emberq_grid_thread()]);
}

PROBE probe_for_each(emberq_gpu queue, emberq_i64 *results)
{
    emberq_gpu_message message;
    emberq_i64 sum = 0;
    int result;

    EMBERQ_FOR_EACH (queue, &message, &result) {
        emberq_i64 number = *(const emberq_i64 *)message.data;

        emberq_gpu_ack(queue, &message);
        if (number == 0)
            continue;
        if (number < 0)
            break;
        sum += number;
    }
    results[emberq_grid_thread()] = sum + result;
}

PROBE probe_call_value(emberq_gpu queue, emberq_i64 timeout, emberq_i64 *results)
{
    struct pair request = {emberq_grid_thread(), (emberq_u64)timeout}, reply;
    int result = emberq_gpu_call(queue, &request, sizeof request, &reply, sizeof reply, 0, timeout);

    results[emberq_grid_thread()] = result ? result : (emberq_i64)(reply.first + reply.second);
}

PROBE probe_call(emberq_gpu queue, emberq_i64 timeout, char *buffers, emberq_u32 capacity,
                 emberq_u32 *sizes)
{
    emberq_u64 me = emberq_grid_thread();
    char *buffer = buffers + me * capacity;

    emberq_gpu_call(queue, buffer, sizes[me], buffer, capacity, &sizes[me], timeout);
}

PROBE probe_reply_value(emberq_gpu queue, emberq_i64 timeout, int *results)
{
    emberq_gpu_message request;

    EMBERQ_FOR_EACH (queue, &request, &results[emberq_grid_thread()]) {
        struct pair reply = {*(const emberq_u64 *)request.data, request.size};

        emberq_gpu_reply(queue, &request, &reply, sizeof reply, timeout);
    }
}

PROBE probe_reply(emberq_gpu queue, emberq_i64 timeout, const emberq_gpu_message *requests,
                  const char *buffers, int *sizes)
{
    emberq_u64 me = emberq_grid_thread();

    sizes[me] = emberq_gpu_reply(queue, &requests[me], buffers + me * 4096, sizes[me], timeout);
}

PROBE probe_fifo_push(emberq_fifo fifo, emberq_i64 timeout, int *results)
{
    struct pair pair = {emberq_grid_thread(), (emberq_u64)timeout};

    results[emberq_grid_thread()] = emberq_fifo_push(fifo, &pair, timeout);
}

PROBE probe_fifo_pop(emberq_fifo fifo, emberq_i64 timeout, emberq_i64 *results)
{
    struct pair pair;
    int result = emberq_fifo_pop(fifo, &pair, timeout);

    results[emberq_grid_thread()] = result ? result : (emberq_i64)(pair.first + pair.second);
}

PROBE probe_fifo_both(emberq_fifo fifo, emberq_i64 timeout, emberq_i64 *results)
{
    struct pair pair = {emberq_grid_thread(), (emberq_u64)timeout};
    int result = emberq_fifo_push(fifo, &pair, timeout);

    if (result == 0)
        result = emberq_fifo_pop(fifo, &pair, timeout);
    results[emberq_grid_thread()] = result ? result : (emberq_i64)(pair.first + pair.second);
}

PROBE probe_fifo_any(emberq_fifo fifo, emberq_i64 timeout, char *buffers, int *results)
{
    emberq_u64 me = emberq_grid_thread();

    results[me] = emberq_fifo_pop(fifo, buffers + me * 4096, timeout);
}

PROBE probe_fifo_for_each(emberq_fifo fifo, emberq_i64 *results)
{
    struct pair pair = {0, 0};
    int result;

    EMBERQ_FIFO_FOR_EACH (fifo, &pair, &result) {
        if (pair.first == 0)
            continue;
        if (--pair.first == pair.second)
            break;
        emberq_fifo_push(fifo, &pair, 0);
    }
    results[emberq_grid_thread()] = result;
}

PROBE probe_log(emberq_gpu log, int step, const float *residuals)
{
    emberq_u64 me = emberq_grid_thread();

    EMBERQ_LOG(log, "step %d cell %lu residual %g", step, me, residuals[me]);
}

EMBERQ_INLINE void log_twice(emberq_gpu log, int step, const float *residuals)
{
    emberq_u64 me = emberq_grid_thread();

    EMBERQ_LOG(log, "step %d cell %lu residual %g", step, me, residuals[me]);
    EMBERQ_CHECK(log, residuals[me + 1] < 1, "step %d cell %lu next %g", step, me,
                 residuals[me + 1]);
}

PROBE probe_log_twice(emberq_gpu log, int step, const float *residuals)
{
    log_twice(log, step, residuals);
}

PROBE probe_log_wide(emberq_gpu log, int step, const float *residuals)
{
    const float *mine = residuals + emberq_grid_thread();

    log_twice(log, step, residuals);
    EMBERQ_LOG(log, "%g %g %g at %p: %c %hd %u %ld", mine[0], mine[1], mine[2], (const void *)mine,
               (char)step, (short)step, (unsigned)step, (long)emberq_grid_thread());
}

PROBE probe_log_text(emberq_gpu log, int step, const char *const *names)
{
    EMBERQ_LOG(log, "step %d of %s", step, names[emberq_grid_thread()]);
}

PROBE probe_log_text_twice(emberq_gpu log, int step, const char *const *names)
{
    EMBERQ_LOG(log, "step %d of %s", step, names[emberq_grid_thread()]);
    EMBERQ_LOG(log, "%s has step %d", names[emberq_grid_thread() + 1], step);
}

PROBE probe_both_sides_begin(emberq_u64 *odd, emberq_u32 *even)
{
    emberq_u32 me = emberq_block_thread();

    if (me % 2)
        odd[me] = emberq_wave_active();
    else
        even[me] = (emberq_u32)emberq_wave_active();
}

PROBE probe_both_sides_end(emberq_u64 *masks, emberq_u32 *odd)
{
    emberq_u32 me = emberq_block_thread();
    emberq_u64 *mine = masks + 2UL * me;
    emberq_u64 lanes;

    if (me % 2) {
        odd[me] = 1;
        lanes = emberq_wave_active();
    } else {
        mine[1] = 2;
        lanes = emberq_wave_active();
    }
    mine[0] = lanes;
}

PROBE probe_increment(emberq_u32 *word, emberq_u32 *olds)
{
    olds[emberq_grid_thread()] = emberq_wave_increment(word, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
}

PROBE probe_counter(emberq_counter *counters, emberq_i64 timeout)
{
    if (emberq_counter_wait(&counters[0], 1, timeout, EMBERQ_SCOPE_SYSTEM) == 0)
        emberq_counter_set(&counters[1], 1, EMBERQ_SCOPE_SYSTEM);
}

PROBE probe_publish(emberq_counter *counter, int *results)
{
    results[emberq_grid_thread()] = 1;
    emberq_counter_set(counter, 1, EMBERQ_SCOPE_SYSTEM);
}

/* Each follows a load, which is when a compiler believes that it has nothing to wait for. */
PROBE probe_releasing_modifies(emberq_u64 *words)
{
    emberq_u64 *word = &words[emberq_grid_thread()];
    emberq_u64 seen = emberq_atomic_load(word, EMBERQ_ACQUIRE, EMBERQ_SCOPE_DEVICE);

    seen = emberq_atomic_exchange(word, seen + 1, EMBERQ_ACQ_REL, EMBERQ_SCOPE_DEVICE);
    seen = emberq_atomic_cas(word, seen, 1, EMBERQ_ACQ_REL, EMBERQ_SCOPE_DEVICE);
    emberq_atomic_add(word, seen, EMBERQ_RELEASE, EMBERQ_SCOPE_DEVICE);
}
