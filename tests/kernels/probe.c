/*
 * One kernel for each device call, so that tests can read the code that compilers make of it. It
 * is device code alone, and so also the input for the run-time compilers.
 */
#include <emberq/counter.h>
#include <emberq/gpu.h>

#ifdef EMBERQ_GPU_COMPILER
#define PROBE extern "C" __global__ void
#else
#define PROBE __attribute__((unused)) static void
#endif

PROBE probe_push(emberq_gpu queue, emberq_i64 timeout, int *results)
{
    emberq_u64 message[2] = {emberq_grid_thread(), (emberq_u64)timeout};

    results[emberq_grid_thread()] = emberq_gpu_push(queue, message, sizeof message, timeout);
}

PROBE probe_acquire(emberq_gpu queue, emberq_i64 timeout, emberq_gpu_message *messages)
{
    emberq_gpu_message message;

    if (emberq_gpu_acquire(queue, &message, timeout) != -EPIPE)
        messages[emberq_grid_thread()] = message;
}

PROBE probe_ack(emberq_gpu queue, const emberq_gpu_message *messages)
{
    emberq_gpu_ack(queue, &messages[emberq_grid_thread()]);
}

PROBE probe_pop(emberq_gpu queue, emberq_i64 timeout, char *buffers, emberq_u32 *sizes)
{
    emberq_u64 me = emberq_grid_thread();

    emberq_gpu_pop(queue, buffers + me * 4096, 4096, &sizes[me], timeout);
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
