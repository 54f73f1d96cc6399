/*
 * The probe: two processes bat one cache line back and forth. Its round trip tells how far apart
 * their CPUs are at this moment, which a hypervisor can change at any time.
 */
#include "bench/trial/crew.h"

#include <sched.h>

#define BLOCKS 16
#define TRIPS 64
#define PATIENCE (20 * MILLISECOND)

/* The server makes the ball odd, and the other side makes it even again. */
#define BALL_OVER UINT64_MAX

static uint64_t ball_await(uint64_t parity)
{
    for (unsigned spins = 1;; spins++) {
        uint64_t ball = atomic_load_explicit(&board->ball, memory_order_acquire);

        if (ball % 2 == parity)
            return ball;
        if (spins % 65536 == 0) /* the other side may need this very CPU */
            sched_yield();
    }
}

static double block_time(void)
{
    uint64_t ball = ball_await(0);
    int64_t start = now_ns();

    for (unsigned trip = 0; trip < TRIPS; trip++) {
        atomic_store_explicit(&board->ball, ball + 1, memory_order_release);
        ball = ball_await(0);
    }
    return (double)(now_ns() - start) / TRIPS;
}

/* The best block counts, since an interruption can only make one slower. */
double probe_serve(void)
{
    double best = block_time();
    int64_t deadline = now_ns() + PATIENCE;

    for (unsigned block = 1; block < BLOCKS && now_ns() < deadline; block++) {
        double time = block_time();

        best = time < best ? time : best;
    }
    atomic_store(&board->ball, BALL_OVER);
    return best;
}

void probe_return(void)
{
    for (uint64_t ball; (ball = ball_await(1)) != BALL_OVER;)
        atomic_store_explicit(&board->ball, ball + 1, memory_order_release);
    atomic_store(&board->ball, 0);
}
