/* A wave that runs no loop pushes to a work list at any time, even after its end. */
#define WAVES 3
#define SLOTS 2
#define CAPACITY BOUND(1, 2)
#define WORK BOUND(2, 3)

#include "protocol/fifo.pml"

active proctype first() { WAVE(push(FIRST, AT_ONCE); is_seeded = true; EMBERQ_FIFO_FOR_EACH(BOTH)) }
active proctype other() { WAVE(EMBERQ_FIFO_FOR_EACH(FIRST)) }
active proctype outsider() { WAVE(await(is_seeded); push(BOUND(FIRST, BOTH), AT_ONCE)) }
