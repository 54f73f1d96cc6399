/*
 * A tray, as everybody sees it: entries that describe messages, and an arena with their bytes.
 * core/filler.h is the side that fills it.
 */
#pragma once

#include <stddef.h>

#include <emberq/detail/layout.h>

#include "core/sync.h"

struct tray {
    struct emberq_entry *entries;
    char *arena;
    uint64_t size; /* of the arena */
    uint64_t max_message;
    struct emberq_region *shared;
    uint32_t slots;
    uint32_t index;
    uint32_t hidden; /* an envelope's bytes, which entries and cells leave out for kernels' sake */
};

static inline uint32_t tray_slot(const struct tray *tray, uint64_t ticket)
{
    return ticket & (tray->slots - 1);
}

static inline struct emberq_entry *tray_entry(const struct tray *tray, uint64_t ticket)
{
    return &tray->entries[tray_slot(tray, ticket)];
}

/* An entry's payload with any envelope, or NULL if it is misplaced. */
const char *tray_payload(const struct tray *tray, const struct emberq_entry *entry, size_t *size);

/* Whether any entry is in use. */
bool tray_is_used(const struct tray *tray);

/* A pass over the entries that are in use, oldest first. Zeroed, it is at its start. */
struct search {
    uint32_t step;
    uint64_t first; /* the ticket that it began at */
};

/* Moves on to the next entry in use, at or after the present step. NULL at the end. */
struct emberq_entry *tray_search(const struct tray *tray, struct search *search);

/* Tells readers that this slot has become an orphan, so that they need not search for it. */
void tray_note_return(const struct tray *tray, uint32_t slot);

static inline uint32_t returns_count(uint64_t returns)
{
    return returns >> 32;
}
