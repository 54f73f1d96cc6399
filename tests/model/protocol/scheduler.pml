/* Fills the ring, and then lets one process at a time take a step, or kills it instead. */
active proctype scheduler()
{
    d_step {
        do
        :: each < PREFILLED ->
            stamp[each] = LEAD(each);
            body[each] = MESSAGE(each);
            fate[each] = OWED;
            each++
        :: else -> break
        od;
        each = 0;
        tail = PREFILLED;
#if RESERVED
        when(without(holds_are_reserved), holds_for_all = HOLDS);
#endif
#if ORPHANED
        head = ORPHANED;
        hold_owner[HOLDS] = ORPHAN | EARLIER;
        hold_claim[HOLDS] = CLAIM(ORPHANED, WON);
        came_back = flag(ORPHANED) - 1;
#endif
#if SURVEY && !SEALERS
        sealed = true
#endif
    };
    do
    :: clock[0] ! false
#if DEATHS
    :: clock[1] ! false
    :: clock[(deaths_left -> 1 : 2)] ! true
#endif
    od
}

#define MORTAL(condition) mortal = (DEATHS && (condition))
