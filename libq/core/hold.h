/*
 * Holds and tray entries, as everybody sees them: who owns one, whether its claim won, what it
 * pins, and how messages move from one to another. core/holder.h is the owner's side.
 */
#pragma once

#include "core/ring.h"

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
    store_release(&hold->start, start);
    store_release(&hold->claim, claim_word(ring, end, EMBERQ_CLAIM_TRYING)); /* [hold] */
}

/* If the hold that `head` names is still trying for that position, notes that it won. */
void hold_mark_won(struct view *view, uint32_t ring, uint64_t head);

/*
 * Moves a ring's head on from `*head`, and names `hold` as the winner (0 for none). The previous
 * winner's name is about to go, so its hold is marked first. A failure updates `*head`.
 */
ALWAYS_INLINE bool head_advance(struct view *view, const struct region *ring, uint64_t *head,
                                uint64_t end, uint32_t hold)
{
    uint32_t previous = *head & EMBERQ_TAG_MASK;

    if (GUARD(previous_winner_is_marked) && unlikely(previous && previous != hold))
        hold_mark_won(view, ring->index, *head);
    return compare_swap(&ring->counters->head, head, end | hold); /* [head] */
}

/* A private copy of what a hold holds. */
struct range {
    uint64_t start;
    uint64_t end;
    uint32_t ring;
};

/* False if the hold is empty, or its claim lost or is not yet decided. */
bool hold_read(const struct view *view, uint32_t hold, struct range *range);

/* Raises `freed` to the lowest of `head` and all holds, and returns it. */
uint64_t ring_reclaim(struct view *view, const struct region *ring);

/*
 * Follows whatever may have freed a part of a ring. Host producers work `freed` out themselves and
 * only need waking; a kernel can do neither.
 */
void ring_released(struct view *view, const struct region *ring);

static inline struct emberq_entry *tray_entry(const struct region *tray, uint64_t ticket)
{
    return (struct emberq_entry *)tray->data + (ticket & (tray->key - 1));
}

/* An entry's payload, or NULL if it is not inside the arena. */
const char *entry_payload(const struct region *tray, const struct emberq_entry *entry,
                          size_t *size);

static inline uint64_t move_place(uint32_t region, uint32_t index)
{
    return (uint64_t)region << 32 | index;
}

/* Notes a move in the seat, makes it, and clears the note: all or nothing across a death. */
void move_run(struct view *view, struct emberq_seat *seat, const struct emberq_move *move);

/* Completes the move that a dead seat had noted, if any. */
int move_resume(struct view *view, struct emberq_seat *seat);
