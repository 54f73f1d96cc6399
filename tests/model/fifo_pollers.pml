/* Waves poll for room and for items. No run in which they all get steps may go on for ever. */
#define WAVES 4
#define POLLING 1
#define SLOTS 2
#define CAPACITY BOUND(1, 2)

#include "protocol/fifo.pml"

active proctype pusher() { WAVE(push(BOTH, FOREVER)) }
active proctype other_pusher() { WAVE(push(BOUND(FIRST, BOTH), FOREVER)) }
active proctype popper() { WAVE(pop_for_all(BOTH)) }
active proctype other_popper() { WAVE(pop_for_all(BOUND(FIRST, BOTH))) }
