/*
 * The turn to look at the host, from libq/include/emberq/detail/credit.h, in the rounds of push.h
 * (with PUSHING) or of take.h. A model includes this in place of all.pml, since the host is played:
 * it raises a level to LEVELS, and with STOPS may set the port's status at any time.
 *
 * A call is for one place or ticket. The first wave calls again and again, and the others once,
 * until LOOKS looks have ended. All wait for ever: a call at timeout 0 is the same up to its first
 * blocked round, and every blocked round is checked.
 */
#include "bound.pml"

#ifndef STOPS
#define STOPS 0
#endif
#ifndef OVERDUE
#define OVERDUE 0 /* how often a turn is found overdue; with any, the first wave can be cut off */
#endif
#define DEATHS 0
#define CREDIT 1
#define me _pid

#include "steps.pml"
#include "credit.pml"

byte level;
bit host_status; /* a stop or the stream's end */
byte looks;
bit status;

#define AWAITED 0
#define RECENT 1
#define MINE 2

#define AGAIN 0
#define BLOCKED 1
#define SERVED 2
#define STOPPED 3

/*
 * The ledger follows the last wave's call. `owed` is the level when that began, and `told` says
 * that the status was set by then, or that some look has brought it since.
 */
#define is_watched (me == WAVES)
byte in_round;
byte looker;
bit stop_is_known;
byte overdue_left = OVERDUE;
bit is_abandoned; /* the turn, by a wave that was cut off */

/* Once a turn has been taken away, two waves can look at once, and old news can pass for recent. */
#define is_orderly (overdue_left == OVERDUE)

/*
 * `version` is what the leader read of `looks`, whose step is 1 here. Rounds are not counted: any
 * wave that has waited may find the turn overdue, which it notes in `spoilt`.
 */
inline emberq_look_begin()
{
    if
    :: awaited && overdue_left -> overdue_left--; spoilt = true
    :: true
    fi;
    if
    :: version % 2 == 0 ->
        swap(); won = (looks == version); when(without(turn_is_swapped), won = true)
    :: version % 2 && spoilt ->
        swap();
        when(looks == version, is_abandoned = false; unless_off(overdue_turn_is_taken, looks--))
    :: else
    fi;
    if
    :: won || spoilt || !awaited ->
        when(without(own_look_is_awaited), when(won && awaited, goto asked));
        awaited = (version + 3) & ~1;
        when(without(look_begins_after_call), when(!won, awaited = (version + 1) & ~1))
    :: else
    fi;
asked:
    if
    :: won ->
        require(!looker || !is_orderly, DUPLICATE);
        looker = me; looks = version + 1; look = MINE;
#if OVERDUE
        if :: me == 1 -> is_abandoned = true; looker = 0; in_round--; goto leave :: true fi
#endif
    :: !won && version >= awaited -> look = RECENT; awaited = 0
    :: else
    fi;
    won = false; spoilt = false; version = 0
}

/* Leaves the level in `seen` and the status in `found`. They arrive in either order. */
inline poll()
{
    load();
#if STOPS
    if
    :: seen = level; load(); found = host_status
    :: found = host_status; load(); seen = level
    fi
#else
    seen = level
#endif
}

inline emberq_look_end()
{
#if STOPS
    unless_off(look_shares_status, store(); status = found);
#endif
    swap(); when(looks == awaited - 1, looks = awaited);
    when(looker == me, looker = 0);
    stop_is_known = stop_is_known | found
}

inline emberq_look_verdict()
{
    load(); at = taken[0];
    load(); won = (at < granted);
    when(without(verdict_ignores_credit), won = false);
    at = 0;
    when(!won, when(STOPS, load()); result = (status -> STOPPED : BLOCKED));
    won = false
}

inline serve()
{
    take_or_give_back();
    when(won, draw(); result = SERVED)
}

#if PUSHING
inline emberq_push_look()
{
    load(); known = granted;
    poll();
    when(without(look_ends_after_refill), emberq_look_end());
    when(seen > known && !found, emberq_credit_refill(); seen = 0; emberq_credit_give(known));
    seen = 0; known = 0;
    unless_off(look_ends_after_refill, emberq_look_end());
    found = false
}

inline round()
{
    when(has_tried, version = looks; emberq_look_begin(); when(look == MINE, emberq_push_look());
         load());
    has_tried = true;
    when(credit > 0, serve());
    when(!won && look != AWAITED, emberq_look_verdict())
}
#else
inline peek()
{
    poll();
    when(seen <= at, result = (found -> STOPPED : BLOCKED));
    when(result == AGAIN, emberq_credit_refill());
    seen = 0;
    if
    :: result == AGAIN ->
        emberq_look_end(); found = false;
        emberq_take_confirm(); when(won, result = SERVED)
    :: else -> unless_off(empty_look_ends, emberq_look_end())
    fi
}

/* A leader that doubts whether the next message fits asks for a look although there is credit. */
inline round()
{
    at = taken[0];
    load(); version = looks;
    load();
    if
    :: credit > 0 -> at = 0; version = 0; serve()
    :: true ->
        emberq_look_begin();
        if
        :: look == MINE -> peek()
        :: look == RECENT -> at = 0; emberq_look_verdict()
        :: else
        fi
    fi
}
#endif

inline begin_round()
{
    load(); /* the round's first */
    in_round++;
    count = 1
}

/* So a wave that is left alone gets the turn, and all the credit that there is. */
inline end_round()
{
    in_round--;
    require(taken[0] <= level, PHANTOM);
    require(looker != me, WEDGED);
    require(in_round || looks % 2 == 0 || is_abandoned, WEDGED);
    require(in_round || credit == granted - taken[0], WEDGED);
    forget()
}

active proctype host()
{
    do
    :: clock[0] ! false
    :: d_step { level < LEVELS && !host_status -> level++ }
#if STOPS
    :: host_status = true
#endif
    od
}

active [WAVES] proctype wave()
{
    REGISTERS;
    byte look, result, awaited, owed;
    bit is_calling, has_tried, told;

    atomic {
        do
        :: looks < 2 * LOOKS ->
            begin_round();
            when(is_watched && !is_calling, is_calling = true; owed = level; told = host_status);
            when(is_watched && stop_is_known, told = true);
            round();
            require(result != BLOCKED || taken[0] >= owed || !is_orderly, MISREPORTED);
            require(result != BLOCKED || !told || !is_orderly, WEDGED);
            end_round();
            when(result >= SERVED,
                 is_calling = false; has_tried = false; told = false; awaited = 0; owed = 0);
            when(result == STOPPED || result == SERVED && me > 1, break);
            look = AWAITED; result = AGAIN
        :: else -> break
        od;
leave:  forget();
        look = 0; result = 0; is_calling = 0; has_tried = 0; told = 0; awaited = 0; owed = 0
    }
}

#if RELEASED
/* One round of a wave of release 0.1.0, which asks the host whoever has the turn. */
active proctype released_wave()
{
    REGISTERS;

    atomic {
        begin_round();
        refill_and_take(level);
        when(won, draw());
        end_round()
    }
}
#endif
