/* A work list whose bodies may push more than fits. */
#define WAVES BOUND(2, 3)
#define SLOTS BOUND(2, 3)
#define CAPACITY 2
#define WORK BOUND(5, 6)

#include "protocol/fifo.pml"

active proctype first() { WAVE(push(FIRST, AT_ONCE); is_seeded = true; EMBERQ_FIFO_FOR_EACH(BOTH)) }
active [WAVES - 1] proctype other() { WAVE(EMBERQ_FIFO_FOR_EACH(BOTH)) }
