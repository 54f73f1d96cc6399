/*
 * Holds, as everybody sees them: who owns one, whether its claim won, and what it keeps from being
 * freed. A tray's entries have owners of the same form. core/holdings.h is the owner's side.
 */
#pragma once

#include "core/file.h"

static inline uint32_t owner_who(uint64_t owner)
{
    return owner & 0xffff;
}

/* How often the messages were delivered before the present owner took them. */
static inline uint32_t owner_earlier(uint64_t owner)
{
    return owner >> 32;
}

static inline uint64_t owner_word(uint32_t who, uint32_t earlier)
{
    return (uint64_t)earlier << 32 | who;
}

#define OWNER_SERIAL_SHIFT 17

static inline uint32_t owner_serial(uint64_t owner)
{
    return (uint32_t)owner >> OWNER_SERIAL_SHIFT;
}

static inline uint32_t one_more(uint32_t deliveries)
{
    return deliveries + (deliveries < UINT32_MAX - 1);
}

static inline uint64_t claim_word(uint32_t ring, uint64_t end, uint64_t phase)
{
    return end | (uint64_t)ring << 2 | phase;
}

static inline uint32_t claim_ring(uint64_t claim)
{
    return (claim >> 2) % EMBERQ_RINGS;
}

static inline uint64_t claim_phase(uint64_t claim)
{
    return claim & 3;
}

ALWAYS_INLINE void hold_announce(struct emberq_hold *hold, uint32_t ring, uint64_t start,
                                 uint64_t end)
{
    store_release(&hold->start, start);                                      /* [hold] */
    store_release(&hold->claim, claim_word(ring, end, EMBERQ_CLAIM_TRYING)); /* [hold] */
}

/* If the hold is still trying for a range that ends at `end`, notes that it won. */
ALWAYS_INLINE void hold_mark_won(struct emberq_hold *hold, uint32_t ring, uint64_t end)
{
    uint64_t trying = claim_word(ring, end, EMBERQ_CLAIM_TRYING);

    if (load_acquire(&hold->claim) == trying) /* [hold] */
        compare_swap(&hold->claim, &trying, claim_word(ring, end, EMBERQ_CLAIM_WON));
}

ALWAYS_INLINE void hold_clear(struct emberq_hold *hold)
{
    store_release(&hold->claim, 0); /* [hold] */
}

/* What a hold holds. */
struct range {
    uint64_t start;
    uint64_t end;
    uint32_t ring;
};

/* False if the hold is empty, or its claim lost or is not yet decided. */
bool hold_read(const struct file *file, uint32_t hold, struct range *range);

/* Raises `freed` to the lowest of `head` and all holds, and returns it. */
uint64_t ring_reclaim(struct file *file, const struct ring *ring);

/*
 * Follows whatever may have freed a part of a ring. Host producers work `freed` out themselves and
 * only need waking; a kernel can do neither.
 */
void ring_released(struct file *file, const struct ring *ring);
