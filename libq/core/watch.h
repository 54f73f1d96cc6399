/*
 * Following a port's ring, a little at each look. A kernel announces nothing, and its tail is in
 * the device's memory, so the stamps in the ring are all there is to go by. They tell how many
 * messages wait, whether a kernel cannot go on, and where a dead port's last record ends.
 */
#pragma once

#include "core/file.h"

/* Zeroed, it has seen nothing. */
struct watch {
    uint32_t generation;
    uint64_t size;
    uint64_t end;      /* of the last record that it has found */
    uint64_t searched; /* no batch starts between `end` and this */
    bool is_behind;    /* the ring's port has ended, and there is more to search */

    /* So that counting what waits takes a walk of one slice, however long the backlog is. */
    uint64_t count;      /* of the messages that it has found */
    uint64_t next_slice; /* the first in which none of those starts */
    uint64_t *counts;    /* by slice: what `count` was at its start */

    uint32_t seat;    /* the port's; while it is 0, so is all below */
    uint32_t largest; /* about the largest message that is still in the ring */
    uint64_t largest_at;
    uint64_t probed;    /* how far beyond `end` it has looked for a stamp */
    bool has_hole;      /* there is one, so the push at `end` has been begun and not published */
    int64_t full_since; /* 0, or when it was first seen with this `end` and no room for `largest` */
};

/*
 * Reads on in a ring: a few MiB while its port lives, and afterwards about `*budget` bytes, which
 * it deducts. Returns 0, -ENOMEM or -EBADMSG.
 */
int watch_look(struct watch *watch, const struct file *file, const struct region *region,
               uint64_t *budget);

/* Moves a walk that has just begun over what the watch has found, and returns how many that is. */
uint64_t watch_skip(const struct watch *watch, struct walk *walk);

/* Frees what it has, and zeroes it. */
void watch_clear(struct watch *watch);
