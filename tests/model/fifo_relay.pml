/* One item goes from lane to lane: whoever has popped it pushes it again. */
#define WAVES 3
#define SLOTS 2
#define CAPACITY 1

#include "protocol/fifo.pml"

inline relay()
{
    going = BOTH;
    do
    :: going -> pop(going, FOREVER); going = going & ~done; push(done, FOREVER); done = 0
    :: else -> break
    od
}

active proctype starter() { WAVE(push(FIRST, FOREVER)) }
active [2] proctype runner() { WAVE(relay()) }
