/* A scene for stage.h, in which each wave makes one call, at timeout 0, on `port`. */
#pragma once

#include "kernels/stage.h"

#include "kernels/side.h"

#define SMALL 16U         /* a popping lane's buffer */
#define PLACE (RING - 16) /* a pushed message, which fills the ring */

enum errand {
    PUSHES,
    POPS,
    POPS_VALUE,
    ACQUIRES, /* and holds */
    ACQUIRES_AND_ACKS
};

static struct side port;

/* The setting is PUSH or POP. */
static void scene_open(uint32_t setting)
{
    has_cells = 1;
    port = side_open(setting == PUSH ? EMBERQ_PUSH : EMBERQ_POP);
    port.gpu.max_message = setting == PUSH ? PLACE : port.gpu.max_message;
    most_accesses = 100000; /* far more than the longest call makes */
}

static int scene_call(struct wave *wave, struct emberq_chunk *buffer)
{
    static const unsigned char place[PLACE];
    emberq_gpu_message message;

    if (wave->errand == PUSHES)
        return emberq_gpu_push(port.gpu, place, PLACE, 0);
    if (wave->errand == POPS)
        return emberq_gpu_pop(port.gpu, buffer, SMALL, NULL, 0);
    if (wave->errand == POPS_VALUE)
        return emberq_gpu_pop_value(port.gpu, buffer, 0);

    int result = emberq_gpu_acquire(port.gpu, &message, 0);

    if (result == 0)
        emberq_raw_fetch(buffer, message.data);
    if (wave->errand == ACQUIRES_AND_ACKS)
        emberq_gpu_ack(port.gpu, &message);
    wave->deliveries = message.deliveries;
    return result;
}

static void scene_close(void)
{
    const struct emberq_port_state *state = emberq_state_of(&port.gpu);

    require(state->taken <= state->granted, PHANTOM);
    require(state->credit == (emberq_i64)(state->granted - state->taken), WEDGED);
    require(!(state->looks & EMBERQ_LOOK_STEP), WEDGED);
    side_close(port);
}
