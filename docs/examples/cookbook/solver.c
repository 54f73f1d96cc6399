/*
 * A kernel that hangs, for a minute: it waits for one thread more than it has. Its log says so.
 *
 *   emberq run -- ./solver
 */
#include <emberq/counter.h>
#include <emberq/log.h>

#define THREADS 32
#define STEPS 200000
#define MINUTE 60000000000L

struct job {
    emberq_gpu log;
    emberq_counter *done;
};

EMBERQ_KERNEL(solve, struct job, job)
{
    int speaks = emberq_block_thread() == 3;
    int expected = THREADS + 1; /* the bug */
    float residual = 1;

    for (int step = 0; step < STEPS; step++) {
        residual *= 0.999925F;
        if (speaks && step % 50000 == 49999)
            EMBERQ_LOG(job.log, "step %d residual %.2g", step, residual);
    }
    emberq_counter_increment(job.done, 1, EMBERQ_SCOPE_DEVICE);
    if (speaks)
        EMBERQ_LOG(job.log, "waiting for %d threads", expected);

    int result = emberq_counter_wait(job.done, expected, MINUTE, EMBERQ_SCOPE_DEVICE);

    if (speaks)
        EMBERQ_CHECK(job.log, result == 0, "gave up with error %d", result);
}

static void fail_on(const char *failure)
{
    if (failure) {
        fprintf(stderr, "solver: %s\n", failure);
        exit(1);
    }
}

int main(void)
{
    emberq_stream stream;
    emberq_port *port;
    void *done;

    fail_on(emberq_log_open(&port, NULL, NULL) < 0 ? emberq_error() : NULL);
    fail_on(emberq_stream_create(&stream));
    fail_on(emberq_device_allocate(&done, sizeof(emberq_counter)));

    struct job job = {emberq_port_gpu(port), (emberq_counter *)done};

    EMBERQ_LOG(job.log, "launching %d threads", THREADS);
    fail_on(EMBERQ_LAUNCH(stream, solve, 1, THREADS, &job));
    fail_on(emberq_stream_wait(stream));

    emberq_port_close(port);
    emberq_device_free(done);
    emberq_stream_destroy(stream);
    return 1;
}
