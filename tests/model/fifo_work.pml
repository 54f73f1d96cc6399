/* A work list whose items all fit. A wave may enter at any time, and lanes may `break`. */
#define WAVES 3
#define SLOTS WORK
#define CAPACITY WORK
#define WORK BOUND(3, 4)
#define BREAKS 1

#include "protocol/fifo.pml"

active proctype first() { WAVE(push(FIRST, AT_ONCE); is_seeded = true; EMBERQ_FIFO_FOR_EACH(BOTH)) }
active [WAVES - 1] proctype other() { WAVE(EMBERQ_FIFO_FOR_EACH(FIRST)) }
