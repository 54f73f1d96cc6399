/* Waves make any calls at timeout 0, with one lane or two. */
#define WAVES 3
#define SLOTS BOUND(2, 3)
#define CAPACITY BOUND(1, 2)
#define CALLS BOUND(5, 6)

#include "protocol/fifo.pml"

byte calls_left = CALLS;

inline try_calls()
{
    do
    :: access();
       when(!calls_left, break);
       calls_left--;
       if :: going = PUSH :: going = POP fi;
       if :: chosen = FIRST :: chosen = BOTH fi;
       emberq_fifo_among(going, chosen, AT_ONCE);
       going = 0; chosen = 0; done = 0
    od
}

active [WAVES] proctype wave() { WAVE(try_calls()) }
