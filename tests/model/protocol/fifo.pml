/*
 * The FIFO of libq/include/emberq/fifo.h. A model includes this in place of all.pml, and then gives
 * each of its WAVES a script. A wave has two lanes, and a call names those that make it.
 */
#include "bound.pml"

#ifndef FIFOS
#define FIFOS 1 /* with 2, each lane of a wave has its own */
#endif
#ifndef POLLING
#define POLLING 0 /* waits really poll, and the search is for a run that never ends */
#endif
#ifndef ALONE
#define ALONE 0 /* one wave pushes and one pops, so neither may wait with a ticket */
#endif
#ifndef WORK
#define WORK 0 /* how many items the bodies of a work list may push */
#endif
#ifndef BREAKS
#define BREAKS 0
#endif
#define DEATHS 0

#include "steps.pml"

#define FIRST 1
#define SECOND 2
#define BOTH 3
#define size(some) (((some) & 1) + ((some) >> 1))
#define max(a, b) ((a) > (b) -> (a) : (b))

#define PUSH 0
#define POP 1
#define TAKE 2
#define pushes (call == PUSH)
#define side (call != PUSH)

#define AT_ONCE false
#define FOREVER true

#define EPIPE 1
#define ENOSPC 2

#define BODY 16
#define OVERFLOWED 1024

typedef fifo_state {
    short claims[2];
    byte tickets[2];
    byte turns[SLOTS];
    byte words[2 * SLOTS]
}

fifo_state fifos[FIFOS];
#define fifo fifos[group]
#define fifo_of(lane) ((lane) % FIFOS)

hidden byte OVERFULL, ENDLESS, STALLED; /* more kinds of error */
hidden byte ignores_lap, ignores_turn, waits_for_all; /* switches that a wait depends on */

byte finished, moved; /* flags of the waves */
#define ALL_WAVES (flag(WAVES + 1) - 2)

#if POLLING
#define access() load(); moved = moved | flag(_pid)
#define poll(condition) skip
#else
#define access() load()
#define poll(condition) await(condition)
#endif

#define in_any_order(flags, index, action) \
    todo = flags; \
    do \
    :: todo -> \
        if :: todo & 1 -> index = 0 :: todo & 2 -> index = 1 fi; \
        todo = todo & ~flag(index); action; index = 0 \
    :: else -> break \
    od

#define WAVE(script) \
    bit mortal, fatal, group, lane; \
    byte call, lanes, served, done, reason, todo, got, asked, has_ticket, ready; \
    byte ticket[2], mine[2], item[2], going, has_item, chosen; \
    short seen, free; \
    atomic { script; done = 0; reason = 0; finished = finished | flag(_pid) }; \
    false /* an exit would be one more step */

#include "fifo_ledger.pml"
#include "fifo_round.pml"
#include "fifo_wait.pml"

/* What has not been popped is still there, and the counters say so. */
inline audit()
{
    require(ledger.held == fifo.tickets[PUSH] - fifo.tickets[POP], LOST);
    for (each : fifo.tickets[POP] .. fifo.tickets[PUSH] - 1) {
        require(fifo.words[each % SLOTS * 2] == each + 1, LOST);
        require(fifo.turns[each % SLOTS] == each / SLOTS * 2 + 1, LOST)
    };
    require(fifo.claims[PUSH] % OVERFLOWED == ledger.held, LEAKED);
    require(fifo.claims[POP] == -ledger.held, LEAKED)
}

/* A cycle through `accept` is a run without end in which no wave is starved of steps. */
active proctype scheduler()
{
    byte group;

    do
    :: clock[0] ! false
#if POLLING
    :: d_step { moved && (moved | finished) == ALL_WAVES -> moved = 0 };
accept: skip
#endif
    :: timeout ->
        d_step {
            require(finished == ALL_WAVES, WEDGED);
            for (group : 0 .. FIFOS - 1) { audit() };
            skip
        };
        break
    od
}
