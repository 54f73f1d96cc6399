/*
 * What one seat holds: runs of records in rings, and entries in trays. It adopts them,
 * settles them in any order, and moves them into trays. It trusts only its private copies.
 */
#pragma once

#include "core/hold.h"
#include "core/message.h"
#include "core/step.h"

#define HOLDINGS_MAX 256

/* The last holds are kept for dividing orphans, so that a table full of them can still drain. */
#define HOLDS_FOR_ALL (EMBERQ_HOLDS - (GUARD(holds_are_reserved) ? 16 : 0))

/* The private copy of a hold in use. */
struct hold {
    const struct ring *ring;
    uint64_t start;
    uint64_t end;
    uint32_t index;
    uint32_t earlier; /* deliveries */
    uint32_t serial;
};

struct holdings {
    struct file *file;
    struct emberq_seat *seat;
    uint32_t who;     /* the seat's index */
    uint32_t spare;   /* an empty hold that stays this seat's between claims, or 0 */
    uint32_t entries; /* how many tray entries it owns */
    uint32_t serial;  /* of the next delivery */
    uint32_t count;
    struct hold holds[HOLDINGS_MAX];
};

struct filler;

static inline bool holdings_are_empty(const struct holdings *holdings)
{
    return !holdings->count && !holdings->entries;
}

void holdings_init(struct holdings *holdings, struct file *file, uint32_t seat);

/* The hold for the next claim, or 0. */
static inline uint32_t holdings_spare(const struct holdings *holdings)
{
    return holdings->count < HOLDINGS_MAX ? holdings->spare : 0;
}

/* The same, but it takes a free one if it has to. */
uint32_t holdings_find_spare(struct holdings *holdings);

/* For when the spare has won these records. */
struct hold *holdings_add_won(struct holdings *holdings, const struct ring *ring, uint64_t start,
                              uint64_t end);

/* These return 1 for a success, 0 if another consumer was quicker, or an error. */
int holdings_adopt_hold(struct holdings *holdings, uint32_t index, struct hold **hold);
int holdings_adopt_entry(struct holdings *holdings, const struct tray *tray, uint32_t slot,
                         emberq_message *message);

/* Keeps an adopted hold's records before `position`, and hands the rest back unread. */
int holdings_shorten(struct holdings *holdings, struct hold *hold, uint64_t position);

/* Acknowledges a hold's first `count` messages, up to `position`. The rest goes back unread. */
void holdings_consume(struct holdings *holdings, struct hold *hold, uint64_t position,
                      size_t count);

bool holdings_has(struct holdings *holdings, const emberq_message *message);

/* A held message as it lies in the file, whatever its caller has done to `data`. */
struct holding {
    const char *bytes; /* NULL if it is not held */
    size_t size;
    struct hold *hold; /* if it is the first of one, else NULL */
};

struct holding holdings_find(struct holdings *holdings, const emberq_message *message);

/* Acknowledges what has just been found, and spares looking for it again. */
int holdings_ack_found(struct holdings *holdings, const emberq_message *message,
                       const struct holding *found);

/* -EINVAL for a message that is not held. Those before it are settled. */
int holdings_settle(struct holdings *holdings, const emberq_message *messages, size_t count,
                    int verdict);

/* Acknowledges one or more entries that the seat owns. */
void holdings_ack_entries(struct holdings *holdings, const struct tray *tray, const uint32_t *slots,
                          uint32_t count);

/* Settles an entry that the seat owns. The caller announces one that it hands back. */
void holdings_settle_entry(struct holdings *holdings, const struct tray *tray, uint32_t slot,
                           int verdict);

/*
 * Moves some leading messages from a ring into a tray, updates them and returns how many: 0 if the
 * first does not fit.
 */
int holdings_move(struct holdings *holdings, struct filler *filler, emberq_message *messages,
                  size_t count);

/* The same for one entry, or for what reader_take() has just given, which it need not check. */
int holdings_move_taken(struct holdings *holdings, struct filler *filler, emberq_message *messages,
                        size_t count);

/* Hands back everything, as delivered. */
void holdings_leave(struct holdings *holdings);
