/*
 * Going over a queue's messages while it is in use, and taking none: those in trays, then those in
 * holds, then those in the rings. That is about the order in which they would go out. It is also
 * against the way that they travel, so none is met twice unless it is handed back.
 */
#pragma once

#include <emberq/emberq.h>

#include "core/hold.h"

/* A message that may be gone, and its bytes overwritten, at any moment. */
struct sighting {
    const char *data;
    size_t size;
    uint64_t owner;                   /* of its entry or hold; 0 while nobody has claimed it */
    uint64_t position;                /* or its ticket */
    const struct emberq_entry *entry; /* for one in a tray, and else */
    const struct ring *ring;
    uint32_t hold; /* or 0 */
};

/* What it returns, other than 0, ends the inspection and is its result. */
typedef int inspector(void *context, const struct sighting *sighting);

/* The trays and the holds. */
int inspect_claimed(struct file *file, inspector *inspect, void *context);

/* One ring, as far as the walk goes. */
int inspect_walk(struct walk *walk, inspector *inspect, void *context);

/* Shows copies of the waiting messages. `*verdict` is what ended that, if `show` did. */
int inspect_waiting(struct file *file, emberq_visitor *show, void *context, int *verdict);
