/*
 * A move takes messages from one hold or entry to another of the same seat. That changes two
 * words, so the seat notes both first, and recovery completes what is noted.
 */
#pragma once

#include "core/file.h"

static inline uint64_t move_end(uint32_t region, uint32_t index)
{
    return (uint64_t)region << 32 | index;
}

/* Notes a move in the seat, makes it, and clears the note: all or nothing across a death. */
void move_run(struct file *file, struct emberq_seat *seat, const struct emberq_move *move);

/* Completes the move that a dead seat had noted, if any. */
int move_resume(struct file *file, struct emberq_seat *seat);
