/* The benchmark's kernels: emberq's, and those of its two baselines. */
#pragma once

#include <emberq/gpu.h>

#include "bench/gpu/bench.h"

struct on_device {
    unsigned char pattern[PATTERN_SIZE];
    struct receipt receipt;
    uint64_t unused0[13];
    uint64_t fifo_tickets;
    uint64_t unused1[15];
    uint64_t fifo_read; /* a copy, so that most pushes read nothing across the bus */
};

struct mailbox {
    uint32_t asked;
    uint32_t unused0[63];
    struct label answer;
    uint32_t answered;
};

struct job {
    emberq_gpu in, out;
    struct on_device *device;
    struct fifo *fifo;
    struct mailbox *mailbox;
    struct label *batch;
    uint32_t laps;
    uint32_t lap; /* of a batch */
};

/* A kernel that fails just ends, and its receiver finds messages missing. */

EMBERQ_KERNEL(push_small, struct job, job)
{
    for (uint32_t lap = 0; lap < job.laps; lap++) {
        struct label label = label_make((uint32_t)emberq_grid_thread(), lap);

        if (emberq_gpu_push_value(job.out, &label, PATIENCE) < 0)
            return;
    }
}

EMBERQ_KERNEL(push_large, struct job, job)
{
    for (uint32_t lap = 0; lap < job.laps; lap++) {
        struct label label = label_make((uint32_t)emberq_grid_thread(), lap);

        if (emberq_gpu_push_gather(job.out, &label, sizeof label,
                                   job.device->pattern + label_body(label), BODY_SIZE,
                                   PATIENCE) < 0)
            return;
    }
}

EMBERQ_KERNEL(pop_small, struct job, job)
{
    struct receipt receipt = {0, 0, 0};
    emberq_u64 lanes = emberq_wave_active();
    int result;

    do {
        struct label label;

        result = emberq_gpu_pop_value(job.in, &label, PATIENCE);
        if (result == 0)
            receipt_add(&receipt, label);
    } while (emberq_wave_ballot(lanes, result == 0 || result == -EAGAIN));
    receipt_report(&job.device->receipt, receipt);
}

EMBERQ_KERNEL(echo, struct job, job)
{
    for (uint32_t lap = 0; lap < job.laps; lap++) {
        struct label label;

        if (emberq_gpu_pop_value(job.in, &label, PATIENCE) < 0 ||
            emberq_gpu_push_value(job.out, &label, PATIENCE) < 0)
            return;
    }
}

/* The answer goes out before the acknowledgement, so a crash would lose nothing. */
EMBERQ_KERNEL(echo_held, struct job, job)
{
    for (uint32_t lap = 0; lap < job.laps; lap++) {
        emberq_gpu_message message;

        if (emberq_gpu_acquire(job.in, &message, PATIENCE) < 0 ||
            emberq_gpu_push_value(job.out, (const struct label *)message.data, PATIENCE) < 0)
            return;
        emberq_gpu_ack(job.in, &message);
    }
}

/* The floor: a word each way, with no queue. */
EMBERQ_KERNEL(echo_bare, struct job, job)
{
    struct mailbox *box = job.mailbox;

    for (uint32_t lap = 1; lap <= job.laps; lap++) {
        for (uint32_t polls = 0;
             emberq_atomic_load(&box->asked, EMBERQ_RELAXED, EMBERQ_SCOPE_SYSTEM) != lap; polls++) {
            if (polls > PATIENCE / 1000)
                return;
            if (polls > 1000)
                emberq_gpu_sleep(1000);
        }
        box->answer = label_make(0, lap - 1);
        emberq_atomic_store(&box->answered, lap, EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
    }
}

EMBERQ_KERNEL(fifo_push, struct job, job)
{
    struct on_device *device = job.device;

    for (uint32_t lap = 0; lap < job.laps; lap++) {
        uint64_t ticket =
            emberq_atomic_add(&device->fifo_tickets, 1, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);

        if (ticket >= FIFO_SLOTS + emberq_atomic_load(&device->fifo_read, EMBERQ_RELAXED,
                                                      EMBERQ_SCOPE_DEVICE)) {
            if (emberq_counter_wait(&job.fifo->read, ticket + 1 - FIFO_SLOTS, PATIENCE,
                                    EMBERQ_SCOPE_SYSTEM) < 0)
                return;
            emberq_atomic_max(&device->fifo_read,
                              emberq_counter_read(&job.fifo->read, EMBERQ_SCOPE_SYSTEM),
                              EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);
        }
        job.fifo->slots[ticket % FIFO_SLOTS].label =
            label_make((uint32_t)emberq_grid_thread(), lap);
        emberq_atomic_store(&job.fifo->slots[ticket % FIFO_SLOTS].filled, ticket + 1,
                            EMBERQ_RELEASE, EMBERQ_SCOPE_SYSTEM);
    }
}

EMBERQ_KERNEL(batch_fill, struct job, job)
{
    job.batch[emberq_grid_thread()] = label_make((uint32_t)emberq_grid_thread(), job.lap);
}

EMBERQ_KERNEL(batch_take, struct job, job)
{
    struct receipt receipt = {0, 0, 0};

    receipt_add(&receipt, job.batch[emberq_grid_thread()]);
    receipt_report(&job.device->receipt, receipt);
}

EMBERQ_KERNEL(batch_echo, struct job, job)
{
    job.batch[1] = job.batch[0];
}
