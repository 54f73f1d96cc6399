/*
 * The life of port rings and trays: free, open, then closed or abandoned, then free again. Only the
 * daemon opens and retires one, so those two never race. Its owner closes it, or recovery does.
 */
#pragma once

#include "core/file.h"

/* Prepares the tables of a new, zeroed file. */
void region_init_tables(struct file *file);

/* The index of a free entry for a ring or a tray, or 0. */
uint32_t region_find_free(const struct file *file, bool ring);

/* Enters an allocated part of the file in the table. A ring fails with -EPIPE after the seal. */
int region_open(struct file *file, uint32_t index, uint32_t owner, uint64_t offset, uint64_t size,
                uint64_t key);

/* The closed ring of `size` with the most room, or 0. `*used` is its bytes in use. */
uint32_t region_find_closed_ring(struct file *file, uint64_t size, uint64_t *used);

/* Lets a new port carry on in a closed ring. Fails with -EPIPE after the seal. */
int region_reopen(struct file *file, uint32_t index, uint32_t owner);

/* By the owner. For a ring, its kernels have ended. */
void region_close(struct file *file, const struct region *region);

/* For an owner that died. The caller announces it. */
void region_abandon(const struct region *region);

/* Frees a region that had no owner when it was looked up and is empty, and says whether it did. */
bool region_retire(struct file *file, const struct region *region);
