/*
 * One wave pushes to two FIFOs and one pops from both. A third overtakes them, so that each can
 * come to wait for the other: the pusher at the first FIFO, and the popper at the second.
 */
#define WAVES 3
#define FIFOS 2
#define SLOTS 3
#define CAPACITY 3

#include "protocol/fifo.pml"

bit is_seeded;

inline overtake(one)
{
    push(one, FOREVER);
    pop_for_all(one)
}

active proctype pusher() { WAVE(await(is_seeded); push(BOTH, FOREVER)) }
active proctype popper() { WAVE(await(is_seeded); pop_for_all(BOTH)) }

active proctype overtaker()
{
    WAVE(push(BOTH, FOREVER); is_seeded = true; overtake(FIRST); overtake(FIRST); overtake(SECOND))
}
