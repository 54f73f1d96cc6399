/* What the soak's kernels share. */
#pragma once

#include <emberq/gpu.h>

#include "core/sync.h"
#include "soak/worker.h"

struct job {
    emberq_gpu queue;
    const struct worker *worker;
    int *result;           /* a lane's error */
    struct notice *notice; /* of the first block */
};

struct value {
    uint64_t words[4];
};

typedef const char *job_launcher(emberq_stream stream, const struct job *job);

/* Opens a port of a random size, and runs a kernel on it. Returns the exit status. */
int play_kernel(struct worker *worker, int direction, emberq_port_options options,
                job_launcher *launch);

static inline uint64_t lane_dice(const struct job *job)
{
    return scramble(job->worker->dice + emberq_grid_thread());
}

static inline bool may_push(const struct worker *worker)
{
    return worker_may_produce(worker) && !load_relaxed(&worker->desk->sealed);
}
