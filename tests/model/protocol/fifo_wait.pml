/*
 * libq/include/emberq/detail/fifo_wait.h. As on AMD, a lane that has left a loop is parked until
 * the rest of its wave has.
 */
#define may_gain(lane) (lanes & flag(lane) && free_in(fifos[fifo_of(lane)].claims[side]) > 0)
#define may_end (call == TAKE && (fifo.claims[PUSH] == 0 || fifo.claims[PUSH] >= OVERFLOWED))

/* Leaves the lanes that have succeeded in `done`. */
inline emberq_fifo_among(kind, callers, waits)
{
    call = kind; lanes = callers; done = 0; reason = 0;
    do
    :: emberq_fifo_round();
       done = done | served; lanes = lanes & ~served; served = 0;
       when(!lanes || reason || !(waits), break);
       when(done && !pushes, unless_off(pops_leave_together, break));
       poll(may_gain(0) || may_gain(1) || may_end)
    od;
    call = 0; lanes = 0
}

#define push(callers, waits) emberq_fifo_among(PUSH, callers, waits)
#define pop(callers, waits) emberq_fifo_among(POP, callers, waits)

/* A loop that turns on a vote, until each of the lanes has had an item. */
inline pop_for_all(callers)
{
    going = callers;
    do
    :: going -> pop(going, FOREVER); going = going & ~done; done = 0
    :: else -> break
    od
}

#if WORK
byte work_left = WORK, breaks_left = BREAKS;
bit is_seeded;

inline choose_among(some)
{
    if
    :: chosen = some
    :: some == BOTH -> if :: chosen = FIRST :: chosen = SECOND fi
    fi
}

/* Any of the lanes push, as often as they like. Then one may `break`. */
inline body()
{
    do
    :: work_left ->
        choose_among(has_item);
        when(size(chosen) > work_left, chosen = FIRST);
        work_left = work_left - size(chosen);
        push(chosen, FOREVER);
        chosen = 0; done = 0; reason = 0
    :: break
    od;
    if
    :: breaks_left -> breaks_left--; choose_among(has_item); going = going & ~chosen; chosen = 0
    :: true
    fi;
    running = running - size(has_item)
}

inline emberq_fifo_each_end()
{
    access(); fifo.claims[PUSH] = fifo.claims[PUSH] - size(has_item) * BODY
}

inline EMBERQ_FIFO_FOR_EACH(callers)
{
    await(is_seeded);
    going = callers;
    do
    :: going ->
        emberq_fifo_among(TAKE, going, FOREVER);
        has_item = done; done = 0;
        when(reason, going = has_item; reason = 0);
        if
        :: has_item ->
            when(without(body_outlasts_pushes), emberq_fifo_each_end());
            body();
            unless_off(body_outlasts_pushes, emberq_fifo_each_end());
            has_item = 0
        :: else
        fi
    :: else -> break
    od
}
#endif
