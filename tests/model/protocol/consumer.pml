/*
 * libq/core/consumer.c and sources.c, the waits of libq/api/waiter.c, and a program that makes any
 * of the calls that the model allows. The last consumer never dies. With HEIR it only starts when
 * all else is at rest, which shows what is left for it at a fraction of the cost.
 */

/* What an attempt came to, in `outcome`. */
#define NOTHING 0
#define AGAIN 1
#define TOOK 2

/* Reads up to `count` messages from `seen`, as far as `until`, and sets `count` to how many. */
inline gather()
{
    until = seen;
    do
    :: until < min(seen + count, limit) ->
        ring_read(until);
        if
        :: found && word <= PAD -> spoilt = (spoilt || word != MESSAGE(until)); until++
        :: found && word > PAD && until == seen -> until = seen + word - PAD; count = 0; break
        :: else -> break
        fi;
        found = false; word = 0
    :: else -> break
    od;
    found = false; word = 0;
    when(count, count = until - seen)
}

inline end_of_hole()
{
    until = limit;
    do
    ::  at = until; index = seen;
        ring_find_lead(until);
        when(until == at, break);
        when(without(gap_is_searched_again), break)
    od;
    at = 0
}

/* Sets `found` if there is something to take or to step over. */
inline look_ahead()
{
    limit = seen + SIZE;
#if PORTS
    load(); version = phase;
    unless_off(ring_is_checked_after_head,
               when(phase == FREE || generation != mapped, version = FREE; limit = seen));
    when(version == ABANDONED, load(); limit = tail);
#endif
    gather();
    found = (until != seen);
#if PORTS
    when(!found && version == ABANDONED && seen < limit, end_of_hole(); found = true);
#endif
    limit = 0; version = 0
}

inline take_copies()
{
    head_advance(0);
    if
    :: won ->
        skip;
        d_step {
            for (each : seen .. seen + count - 1) {
                ledger_deliver(each, !spoilt, false);
                ledger_acknowledge(each)
            };
            each = 0
        };
        when(count, outcome = TOOK);
        forget();
        ring_released()
    :: else
    fi
}

/* One turn of its loop. The next turn loads `head` anew, where the code has it from the swap. */
inline consumer_take_from()
{
#if PORTS
    load(); mapped = generation;
#endif
    load(); seen = head; seen_tag = head_tag;
    choose_count();
#if FEED
    when(is_feeder, count = min(count, PREFETCH - used));
#endif
    look_ahead();
    if
    :: found ->
        found = false;
        outcome = AGAIN;
        if
#if HOLDS
        :: count -> spoilt = false; count = 0; holder_claim(); when(grip, outcome = TOOK)
#endif
#if HOLDS && !COPIES
        :: else -> take_copies()
#else
        :: take_copies()
#endif
        fi
    :: else
    fi
}

inline consumer_take_orphans()
{
#if TRAYS
    for (index : 0 .. ENTRIES - 1) {
        when(!outcome && !is_feeder, holder_adopt_entry(index); when(won, outcome = TOOK))
    };
#endif
    for (index : 1 .. HOLDS) {
        when(!outcome, holder_adopt_hold(index); when(won, outcome = TOOK))
    };
    forget()
}

inline sources_refresh()
{
    load();
    if
    :: changes + 1 != changes_seen ->
        changes_seen = changes + 1;
        has_orphans = true;
#if PORTS
        load(); has_open_port = (phase == OPEN)
#endif
    :: else
    fi
}

inline consumer_take()
{
    outcome = NOTHING;
#if BELL
    sources_refresh();
#if HOLDS
    when(has_orphans, consumer_take_orphans(); has_orphans = (outcome == TOOK));
#endif
#elif HOLDS && (DEATHS || RETURNS || FEED)
    when(any_hold(hold_is_orphan) || any_orphan_entry, consumer_take_orphans());
#endif
    when(!outcome, consumer_take_from());
    forget()
}

/* Sets `found` if the sleep must be timed. */
inline sources_longest_nap()
{
#if PORTS
    unless_off(nap_with_port, found = has_open_port)
#else
    unless_off(nap_in_flight,
               load(); seen = head; load(); found = (tail != seen || sealed); seen = 0)
#endif
}

/* What sleep_until() does between two attempts. */
inline waiter_pause()
{
#if BELL
    found = (key != 0);
    when(!found, bell_arm(); when(without(look_after_arming), found = true));
    when(found, found = false; sources_longest_nap(); bell_sleep(found); found = false)
#else
    await(work_is_waiting)
#endif
}

#if HEIR
#define may_choose (me < SEATS - 1)
#else
#define may_choose true
#endif

inline settle_grip()
{
    if
#if FEED
    :: is_feeder -> until = grip_end; holder_move()
    :: !is_feeder -> until = grip_end; won = true
#else
    :: until = grip_end; won = true
#if BATCH > 1
    :: may_choose && grip_end - grip_start > 1 -> until = grip_start + 1; won = true
#endif
#if RETURNS
    :: may_choose && returns_left -> returns_left--; grip_hand_back()
#endif
#if SPLITS
    :: may_choose && grip_end - grip_start > 1 && !front && (spare || any_hold(hold_is_free)) ->
        grip_split()
#endif
#if TRAYS
    :: my_tray < TRAYS && used < SLOTS ->
        until = min(grip_end, grip_start + SLOTS - used);
        holder_move()
#endif
#endif
    fi;
    when(until, grip_release(won))
}

/* An entry of another's tray moves on as it would to a feeder. */
inline settle_entry()
{
    do :: entries & flag(index) -> break :: else -> index++ od;
    if
    :: holder_settle_entry(index, ACK)
#if !FEED
    :: may_choose && returns_left ->
        returns_left--; holder_settle_entry(index, NACK); view_announce()
#endif
#if TRAYS > 1
    :: my_tray < TRAYS && index / SLOTS != my_tray && used < SLOTS -> move_entry(index)
#endif
    fi;
    index = 0
}

inline settle_all()
{
    do
    :: grip -> settle_grip()
#if FEED
    :: !grip && entries && !is_feeder -> settle_entry()
#elif TRAYS
    :: !grip && entries -> settle_entry()
#endif
    :: else -> break
    od;
#if TRAYS && !FEED
    when(used, tray_collect());
#endif
#if LEAVES
    if :: spare -> holder_leave() :: true fi
#endif
}

active [CONSUMERS] proctype consumer()
{
    REGISTERS;
    byte outcome;
#if HOLDS
    GRIPS;
#endif
#if TRAYS
    TRAY_REGISTERS;
#endif
#if FEED
    FEED_REGISTERS;
#endif
#if BELL
    byte key, changes_seen;
    bit has_orphans, has_open_port;
#endif

    atomic {
        MORTAL(me < SEATS - 1);
#if RIVAL
        await(is_feeder || me == FIRST_CONSUMER + 1 && rival_may_start || heir_may_start);
#else
        await(may_choose || heir_may_start);
#endif
        {
            do
            ::
#if FEED
                if
                :: is_feeder ->
                    linger();
                    if
                    :: await(outcome || pop_waves_ended == WAVES || feed_has_work)
#if RECALLS
                    :: feed_may_recall -> feed_recall()
#endif
                    fi;
                    when(pop_waves_ended == WAVES, feed_finish(); break);
                    outcome = NOTHING;
                    marks_collect();
                    visit_returned()
                :: else -> await(work_is_waiting)
                fi;
                when(used < PREFETCH, consumer_take());
#else
#if STREAMS
                if :: true -> stream_run() :: true fi;
#endif
                consumer_take();
#endif
#if HOLDS
                settle_all();
#endif
#if BELL
                when(outcome == TOOK, key = 0);
#endif
#if TAKE_ONE
                when(outcome == TOOK && me < SEATS - 1, break);
#endif
#if !HOLDS
                mapped = 0;
#endif
#if !FEED
                when(outcome == NOTHING, waiter_pause());
                outcome = NOTHING
#endif
            od
        } unless { fatal -> client_die() };
        skip;
        d_step {
            outcome = 0;
#if HOLDS
            spare = 0; grip = 0; grip_start = 0; grip_end = 0; earlier = 0;
            front = 0; front_start = 0;
#endif
#if TRAYS
            entries = 0; used = 0; next_ticket = 0;
            for (each : 0 .. SLOTS - 1) { block[each] = 0 };
            each = 0;
#endif
#if FEED
            oldest = 0; late = 0; returned = 0; recall_end = 0; overdue = 0;
#endif
#if BELL
            key = 0; changes_seen = 0; has_orphans = 0; has_open_port = 0
#endif
        }
    }
}
