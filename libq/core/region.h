/*
 * The life of port rings, trays and inboxes: free, open, closed or abandoned, retired, and free
 * again. Only the daemon opens and retires one, so those two never race. Its owner closes it, or
 * recovery does.
 */
#pragma once

#include "core/file.h"

/* Prepares the tables of a new, zeroed file. */
void region_init_tables(struct file *file);

/* The entries of the table that are for ports' rings, or else for trays. */
static inline uint32_t region_first(bool is_ring)
{
    return is_ring ? 1 : EMBERQ_RINGS;
}

static inline uint32_t region_end(bool is_ring)
{
    return is_ring ? EMBERQ_RINGS : EMBERQ_REGIONS;
}

/* Enters an allocated part of the file in the table. A ring fails with -EPIPE after the seal. */
int region_open(struct file *file, uint32_t index, uint32_t owner, uint64_t offset, uint64_t size,
                uint64_t key);

/* The closed ring of `size` with the most room, or 0. `*used` is its bytes in use. */
uint32_t region_find_closed_ring(struct file *file, uint64_t size, uint64_t *used);

/* Lets a new port carry on in a closed ring. Fails with -EPIPE after the seal. */
int region_reopen(struct file *file, uint32_t index, uint32_t owner);

/*
 * By the owner. For a ring, its kernels have ended; unless `reserved` says up to which position
 * they took room, it searches the whole ring.
 */
void region_close(struct file *file, const struct region *region, const uint64_t *reserved);

/* Closes one that was opened for nothing. */
void region_close_unused(struct file *file, const struct region *region);

/*
 * For an owner that died. A tray is abandoned, and an inbox, which no GPU writes to, closed. A ring
 * stays open, as the daemon's, so that no reader searches it while the daemon does; `tail` bounds
 * that search. The caller announces it.
 */
void region_inherit(const struct region *region);

static inline bool region_is_inherited(const struct region *region)
{
    return region_phase(region->state) == EMBERQ_REGION_OPEN &&
           region_owner(region->state) == EMBERQ_DAEMON_SEAT;
}

/* Gives up a ring that may have holes, and whose records end by `end`. The caller announces it. */
void region_abandon(const struct region *region, uint64_t end);

/* Retires a region that is empty, and had no owner when it was looked up. False if it is not. */
bool region_retire(struct file *file, const struct region *region);

/* Frees a retired entry, once its extent has been dealt with. */
void region_forget(struct file *file, uint32_t index);
