/*
 * DPDK's rte_ring in its MP/MC, RTS and SP/SC modes, with the messages in the ring itself. The data
 * path is all in the headers. Only rte_ring_init() is in the library, so its few fields are set
 * here.
 */
#include "bench/trial/trial.h"

#if __has_include(<rte_ring_elem.h>)

#include <rte_config.h>
#include <rte_ring.h>

#define QUEUE_BATCHES
#include "bench/trial/loops.h"

static struct rte_ring *ring_create(enum rte_ring_sync_type mode)
{
    struct rte_ring *ring = shared_alloc(sizeof *ring + settings.ring);

    ring->size = ring_slots(settings.size);
    ring->mask = ring->capacity = ring->size - 1;
    ring->prod.sync_type = ring->cons.sync_type = mode;
    return ring;
}

static void *create_mpmc(unsigned lane)
{
    (void)lane;
    return ring_create(RTE_RING_SYNC_MT);
}

static void *create_spsc(unsigned lane)
{
    (void)lane;
    return ring_create(RTE_RING_SYNC_ST);
}

static void *create_rts(unsigned lane)
{
    struct rte_ring *ring = ring_create(RTE_RING_SYNC_MT_RTS);

    (void)lane;
    rte_ring_set_prod_htd_max(ring, ring->capacity / 8); /* DPDK's default */
    rte_ring_set_cons_htd_max(ring, ring->capacity / 8);
    return ring;
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    return rte_ring_enqueue_burst_elem(end, messages, size, count, NULL);
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    return rte_ring_dequeue_burst_elem(end, messages, size, count, NULL);
}

const struct contender rte_contenders[] = {
    {"rte_ring", NULL, CAN_SHARE, create_mpmc, NULL, work},
    {"rte_ring-rts", NULL, CAN_SHARE, create_rts, NULL, work},
    {"rte_ring-spsc", NULL, 0, create_spsc, NULL, work},
    {0},
};

#else
const struct contender rte_contenders[] = {
    {.name = "rte_ring", .missing = "libdpdk-dev"},
    {.name = "rte_ring-rts", .missing = "libdpdk-dev"},
    {.name = "rte_ring-spsc", .missing = "libdpdk-dev"},
    {0},
};
#endif
