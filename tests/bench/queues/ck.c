/* Concurrency Kit's ck_ring in its MPMC and SPSC modes, with the messages in the ring itself. */
#include "bench/trial/trial.h"

#if __has_include(<ck_ring.h>)

#include <ck_ring.h>

#include "bench/trial/loops.h"

struct ring {
    struct ck_ring control;
    APART char slots[];
};

static bool is_spsc;

static void *create(unsigned lane)
{
    struct ring *ring = shared_alloc(sizeof *ring + settings.ring);

    (void)lane;
    ck_ring_init(&ring->control, ring_slots(settings.size));
    return ring;
}

static void *create_spsc(unsigned lane)
{
    is_spsc = true;
    return create(lane);
}

/* These calls are what CK_RING_PROTOTYPE expands to for a type of this size. */
HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    struct ring *ring = end;

    (void)count;
    if (is_spsc)
        return _ck_ring_enqueue_sp(&ring->control, ring->slots, messages, size, NULL);
    return _ck_ring_enqueue_mp(&ring->control, ring->slots, messages, size, NULL);
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    struct ring *ring = end;

    (void)count;
    if (is_spsc)
        return _ck_ring_dequeue_sc(&ring->control, ring->slots, messages, size);
    return _ck_ring_dequeue_mc(&ring->control, ring->slots, messages, size);
}

const struct contender ck_contenders[] = {
    {"ck_ring", NULL, CAN_SHARE, create, NULL, work},
    {"ck_ring-spsc", NULL, 0, create_spsc, NULL, work},
    {0},
};

#else
const struct contender ck_contenders[] = {
    {.name = "ck_ring", .missing = "libck-dev"},
    {.name = "ck_ring-spsc", .missing = "libck-dev"},
    {0},
};
#endif
