/* Calls without limit overtake each other, and lap a FIFO whose capacity is all its slots. */
#define WAVES 4
#define SLOTS 3
#define CAPACITY 3
#define LANES BOUND(FIRST, BOTH)

#include "protocol/fifo.pml"

active proctype slow_pusher() { WAVE(push(LANES, FOREVER)) }
active proctype pusher() { WAVE(push(BOTH, FOREVER); push(LANES, FOREVER)) }
active proctype slow_popper() { WAVE(pop_for_all(LANES)) }
active proctype popper() { WAVE(pop_for_all(LANES); pop_for_all(BOTH)) }
