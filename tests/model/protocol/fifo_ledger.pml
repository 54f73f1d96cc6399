/*
 * What a FIFO has promised its callers. A call is under way from its first access to its last, and
 * a lane that is refused has left by the access on which that rests.
 */
typedef fifo_ledger {
    short held;      /* pushes that have returned, less pops that have */
    short popped;    /* flags of the items */
    byte calling[2]; /* lanes whose push, or pop, is under way */
    short owed[2];   /* room, or items, that were there when a lane was refused */
}

fifo_ledger ledgers[FIFOS];
#define ledger ledgers[group]

byte vain;    /* additions that have gained nothing, since the last that did */
byte running; /* bodies */
bit dropped;  /* a push has returned -ENOSPC */

/* Only a wave that had looked before the last gain can add in vain, so retries come to an end. */
inline ledger_add(has_gained)
{
#if !POLLING
    vain = (has_gained -> 0 : vain + 1);
#endif
    require(vain < WAVES * FIFOS, ENDLESS)
}

/* What a lane has been refused is spoken for by other calls, until somebody has got it. */
inline ledger_leave(leaving)
{
    ledger.calling[side] = ledger.calling[side] - (leaving);
    require(ledger.owed[side] <= ledger.calling[side], MISREPORTED)
}

inline ledger_refuse(some)
{
    when(call != TAKE, ledger.owed[side] = (pushes -> CAPACITY - ledger.held : ledger.held));
    ledger_leave(some)
}

inline ledger_serve(some)
{
    ledger.held = ledger.held + (pushes -> 1 : -1) * (some);
    require(ledger.held <= CAPACITY, OVERFULL);
    ledger.owed[side] = max(0, ledger.owed[side] - (some));
    when(call == TAKE, running = running + some);
    ledger_leave(some)
}

/* An item is named after its push's ticket, and calls take those in the order of their coming. */
inline ledger_receive(first_word, second_word, expected)
{
    require(first_word == second_word, TORN);
    require(first_word, PHANTOM);
    require(!(ledgers[fifo_of(each)].popped & flag(first_word)), DUPLICATE);
    require(first_word == expected, REORDERED);
    ledgers[fifo_of(each)].popped = ledgers[fifo_of(each)].popped | flag(first_word)
}

inline ledger_end_loop()
{
    require(reason != EPIPE || !ledger.held && !running && !dropped, PREMATURE);
    require(reason != ENOSPC || dropped, MISREPORTED)
}
