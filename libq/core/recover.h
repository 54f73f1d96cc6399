/*
 * Undoing a dead seat. Every step can be interrupted and repeated, so a daemon that dies half way
 * leaves nothing that its successor has to know about.
 */
#pragma once

#include "core/file.h"

/* Hands back what the seat held, and closes its ports and trays. */
int recover_holdings(struct file *file, uint32_t seat);

/*
 * Pads the hole that the seat may have left in the host ring. `alive` says for each seat whether it
 * might still act. False if one of those has announced the same position: ask again later.
 */
bool recover_hole(struct file *file, uint32_t seat, const bool alive[EMBERQ_SEATS]);

/* Does what a process may have died just short of: sealing, freeing and waking. */
int recover_loose_ends(struct file *file, uint32_t seat);

/* Whether the host ring is in a state that no run of the protocol leads to. */
bool host_ring_is_broken(struct file *file);
