/* Whole waves wait on a FIFO that has fewer slots than they have lanes. */
#define WAVES BOUND(4, 5)
#define SLOTS BOUND(1, 3)
#define CAPACITY BOUND(1, 2)

#include "protocol/fifo.pml"

active [2] proctype pusher() { WAVE(push(BOTH, FOREVER)) }
active proctype popper() { WAVE(pop_for_all(BOTH)) }
active [BOUND(1, 2)] proctype other_popper() { WAVE(pop_for_all(BOUND(BOTH, FIRST))) }
