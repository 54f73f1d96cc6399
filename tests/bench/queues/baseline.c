/*
 * The baseline: a plain bounded MPMC ring with a sequence number in each slot, after the design
 * that Dmitry Vyukov described. Neither side reads the other's counter, so the only cache lines
 * that travel are the slots. Messages have one fixed size, nobody sleeps, and a process that dies
 * in a call wedges it.
 *
 * Which layout is faster depends on the machine, so both run: `baseline` gives each slot cache
 * lines of its own, and `baseline-packed` moves fewer lines.
 */
#include "bench/trial/loops.h"

struct slot {
    _Atomic uint64_t turn; /* the position that may write it; one more once it may be read */
    char payload[];
};

struct ring {
    APART _Atomic uint64_t tail;
    APART _Atomic uint64_t head;
    APART uint64_t mask;
    size_t slot_size;
    APART char slots[];
};

HOT struct slot *slot_at(struct ring *ring, uint64_t position)
{
    return (struct slot *)(ring->slots + (position & ring->mask) * ring->slot_size);
}

static void *ring_create(size_t alignment)
{
    size_t slot_size = (sizeof(struct slot) + settings.size + alignment - 1) & -alignment;
    size_t slots = ring_slots(slot_size);
    struct ring *ring = shared_alloc(sizeof *ring + slots * slot_size);

    ring->mask = slots - 1;
    ring->slot_size = slot_size;
    for (uint64_t position = 0; position < slots; position++)
        slot_at(ring, position)->turn = position;
    return ring;
}

static void *create_padded(unsigned lane)
{
    (void)lane;
    return ring_create(64);
}

static void *create_packed(unsigned lane)
{
    (void)lane;
    return ring_create(8);
}

/* Takes the counter's next slot if its turn is `lead` past its position, or else gives NULL. */
HOT struct slot *slot_claim(struct ring *ring, _Atomic uint64_t *counter, uint64_t lead,
                            uint64_t *position)
{
    *position = atomic_load_explicit(counter, memory_order_relaxed);
    for (;;) {
        struct slot *slot = slot_at(ring, *position);
        uint64_t turn = atomic_load_explicit(&slot->turn, memory_order_acquire);
        int64_t ahead = (int64_t)(turn - *position - lead);

        if (ahead < 0)
            return NULL;
        if (ahead > 0)
            *position = atomic_load_explicit(counter, memory_order_relaxed);
        else if (atomic_compare_exchange_weak_explicit(counter, position, *position + 1,
                                                       memory_order_relaxed, memory_order_relaxed))
            return slot;
    }
}

HOT size_t queue_send(void *end, const void *messages, size_t size, size_t count)
{
    struct ring *ring = end;
    uint64_t position;
    struct slot *slot = slot_claim(ring, &ring->tail, 0, &position);

    (void)count;
    if (!slot)
        return 0;
    memcpy(slot->payload, messages, size);
    atomic_store_explicit(&slot->turn, position + 1, memory_order_release);
    return 1;
}

HOT size_t queue_receive(void *end, void *messages, size_t size, size_t count)
{
    struct ring *ring = end;
    uint64_t position;
    struct slot *slot = slot_claim(ring, &ring->head, 1, &position);

    (void)count;
    if (!slot)
        return 0;
    memcpy(messages, slot->payload, size);
    atomic_store_explicit(&slot->turn, position + ring->mask + 1, memory_order_release);
    return 1;
}

const struct contender baseline_contenders[] = {
    {"baseline", NULL, CAN_SHARE, create_padded, NULL, work},
    {"baseline-packed", NULL, CAN_SHARE, create_packed, NULL, work},
    {0},
};
