/*
 * What one seat holds: runs of records in rings, and entries in trays. It claims and adopts them,
 * settles them in any order, and moves them into trays. It trusts only its private copies.
 */
#pragma once

#include <emberq/emberq.h>

#include "core/hold.h"

#define GRIPS_MAX 256

/* The last holds are kept for dividing orphans, so that a table full of them can still drain. */
#define HOLDS_FOR_ALL (EMBERQ_HOLDS - 16)

/* The private copy of a hold in use. */
struct grip {
    const struct region *ring;
    uint64_t start;
    uint64_t end;
    uint32_t hold;
    uint32_t earlier; /* deliveries */
};

struct holder {
    struct view *view;
    struct emberq_seat *seat;
    uint32_t who;     /* the seat's index */
    uint32_t spare;   /* an empty hold that stays this seat's between claims, or 0 */
    uint32_t entries; /* how many tray entries it owns */
    uint32_t grip_count;
    struct grip grips[GRIPS_MAX];
};

struct tray;

static inline bool holder_is_empty(const struct holder *holder)
{
    return !holder->grip_count && !holder->entries;
}

bool holder_find_spare(struct holder *holder);

/*
 * Tries to claim a ring's records from `*head` to `end`. Returns 1 with the new grip, -ENOBUFS, or
 * 0 after updating `*head`.
 */
int holder_claim(struct holder *holder, const struct region *ring, uint64_t *head, uint64_t end,
                 struct grip **grip);

/* These return 1 for a success, 0 if another consumer was quicker, or an error. */
int holder_adopt_hold(struct holder *holder, uint32_t hold, struct grip **grip);
int holder_adopt_entry(struct holder *holder, const struct region *tray, uint64_t slot,
                       emberq_message *message);

/* Keeps an adopted grip's records before `position`, and hands the rest back unread. */
int holder_shorten(struct holder *holder, struct grip *grip, uint64_t position);

/* Acknowledges a grip's first `count` messages, up to `position`, and hands the rest back unread.
 */
void holder_consume(struct holder *holder, struct grip *grip, uint64_t position, size_t count);

bool holder_has(struct holder *holder, const emberq_message *message);

/* -EINVAL for a message that is not held. Those before it are settled. */
int holder_settle(struct holder *holder, const emberq_message *messages, size_t count, int verdict);

/* Acknowledges one or more entries that the holder owns. */
void holder_ack_entries(struct holder *holder, const struct region *tray, const uint32_t *slots,
                        uint32_t count);

/* Settles an entry that the holder owns. The caller announces one that it hands back. */
void holder_settle_entry(struct holder *holder, const struct region *tray, uint64_t slot,
                         int verdict);

/*
 * Moves some leading messages from a ring into a tray, updates them and returns how many: 0 if the
 * first does not fit.
 */
int holder_move(struct holder *holder, struct tray *tray, emberq_message *messages, size_t count);

/* The same for one entry, or for what consumer_take() has just given, which it need not check. */
int holder_move_taken(struct holder *holder, struct tray *tray, emberq_message *messages,
                      size_t count);

/* Hands back everything, as delivered. */
void holder_leave(struct holder *holder);
