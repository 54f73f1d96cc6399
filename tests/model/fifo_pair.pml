/* One wave pushes and one pops. Their grants are partial, and straddle the end of a lap. */
#define WAVES 2
#define ALONE 1
#define SLOTS 4
#define CAPACITY 3

#include "protocol/fifo.pml"

active proctype pusher() { WAVE(push(FIRST, FOREVER); push(BOTH, FOREVER); push(BOTH, FOREVER)) }
active proctype popper() { WAVE(pop_for_all(BOTH); pop_for_all(BOTH); pop_for_all(FIRST)) }
