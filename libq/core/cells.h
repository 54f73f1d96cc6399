/*
 * The feeder's side of a pop port's cells, which <emberq/detail/cell.h> describes. It takes nothing
 * from them, so a stray store to one cannot come back with a good check.
 */
#pragma once

#include <emberq/emberq.h>

struct emberq_chunk;
struct tray;

/* Whole pages of zeros that a child does not inherit, or NULL. `room` is 0, or an outbox's. */
struct emberq_chunk *cells_new(uint32_t slots, uint32_t room);
void cells_free(struct emberq_chunk *cells, uint32_t slots, uint32_t room);
size_t cells_length(uint32_t slots, uint32_t room);

/* For messages that have just been staged in `tray`, and have been delivered `earlier` times. */
void cells_write(struct emberq_chunk *cells, const struct tray *tray,
                 const emberq_message *messages, size_t count, uint32_t earlier);

/* Before the ticket of a message that is smaller than any so far is issued. */
void cells_note_smallest(struct emberq_chunk *cells, uint32_t slots, uint64_t size);

/* Asks whoever draws that slot's ticket to return it. At most once for a ticket. */
void cells_recall(struct emberq_chunk *cells, uint32_t slot);
