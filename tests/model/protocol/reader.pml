/*
 * libq/core/reader.c, look.c and sources.c, the waits of libq/api/waiter.c, and a program that
 * makes any of the calls that the model allows. The last consumer never dies. With HEIR it only
 * starts when all else is at rest, which shows what is left for it at a fraction of the cost.
 * With HEAD_BETS, a pop may first take the short path of emberq/detail/short_path.h.
 */

/* What an attempt came to, in `outcome`. */
#define NOTHING 0
#define AGAIN 1
#define TOOK 2

#if HEIR
#define may_choose (me < SEATS - 1)
#else
#define may_choose true
#endif

/* With RESERVED, the heir is a program that only ever acquires one message. */
#define takes_singly (RESERVED && !may_choose)

/* Reads up to `count` messages from `seen`, as far as `until`, and sets `count` to how many. */
inline look_fill()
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
inline look_at()
{
    limit = seen + SIZE;
#if PORTS
    load(); version = phase;
    unless_off(ring_is_checked_after_head,
               when(phase == FREE || generation != mapped, version = FREE; limit = seen));
    when(version == ABANDONED, load(); limit = tail);
#endif
    look_fill();
    found = (until != seen);
#if PORTS
    when(!found && version == ABANDONED && seen < limit, end_of_hole(); found = true);
#endif
    limit = 0; version = 0
}

/* From `seen` to `until`. Sets `won`. */
inline ring_claim(hold)
{
#if HOLDS
    when(hold, store(); hold_start[hold] = seen; store(); hold_claim[hold] = CLAIM(until, TRYING));
    when(seen_tag && seen_tag != hold, unless_off(previous_winner_is_marked, hold_mark_won()));
#endif
    swap(); won = (head == seen && head_tag == seen_tag);
    when(won, head = until; head_tag = hold);
#if HOLDS
    when(hold && !won, store(); hold_clear(hold))
#endif
}

/* The bytes go back as they were, which is harmless only while they are held. */
inline ring_take_lines_over()
{
    load(); word = body[place(seen)];
    store(); body[place(seen)] = word; word = 0
}

/* For the `count` copies from `seen`. Their hold, if any, is never marked by its owner. */
inline reader_release(hold)
{
    skip;
    d_step {
        for (each : seen .. seen + count - 1) { ledger_deliver(each, !spoilt, false) };
        each = 0
    };
#if STREAKS
    when(hold, ring_take_lines_over(); store(); hold_clear(hold));
#endif
    d_step { for (each : seen .. seen + count - 1) { ledger_acknowledge(each) }; each = 0 };
    when(count, outcome = TOOK);
#if PORTS
    count = 0; seen_tag = 0; spoilt = false;
    swap(); won = (freed == seen);
    if
    :: won -> freed = until
    :: else -> forget(); unless_off(failed_release_scans, ring_reclaim())
    fi
#endif
}

/* Sets `won`. A spare that is new is of use only with a `head` that is read after it. */
inline claim_with_spare()
{
    won = true;
    if
    :: !spare ->
        await(any_hold(is_free_for_all) || any_hold(hold_is_orphan));
        find_spare(holds_for_all);
        won = (spare != 0);
        unless_off(hold_is_older_than_head,
                   load(); won = (won && head == seen && head_tag == seen_tag))
    :: else
    fi;
    when(won, ring_claim(spare);
         when(!won, forget(); unless_off(loser_reclaims, ring_released())))
}

#if HEAD_BETS
/* It starts from the private `head`, which names no hold, and does not read the shared one. */
inline emberq_short_pop()
{
    seen = bet - 1; count = 1;
    look_at();
    when(found && count, ring_claim(0); when(won, bet = until + 1; reader_release(0)));
    forget()
}
#endif

/* One turn of its loop. reader_pop_from() makes the same accesses. */
inline reader_take_from()
{
#if PORTS
    load(); mapped = generation;
#endif
    load(); seen = head; seen_tag = head_tag;
#if HEAD_BETS
    bet = seen + 1;
#endif
    choose_count();
    when(takes_singly, count = 1);
#if FEED
    when(is_feeder, count = min(count, PREFETCH - used));
#endif
    look_at();
    if
    :: found ->
        found = false;
        outcome = AGAIN;
        if
#if HOLDS
        :: count ->
            spoilt = false; count = 0;
            claim_with_spare();
            when(won, holdings_add_won(); outcome = TOOK)
#endif
#if STREAKS
        :: count -> claim_with_spare(); when(won, reader_release(spare))
#endif
        :: !HOLDS || COPIES || !count -> ring_claim(0); when(won, reader_release(0))
        fi
    :: else
    fi
}

#define hold_is_long(hold) (claim_end(hold_claim[hold]) - hold_start[hold] > 1)
#define is_first_orphan(hold) \
    (hold_is_orphan(hold) && !is_ahead(1, hold) && !is_ahead(2, hold) && !is_ahead(HOLDS, hold))
#define is_ahead(other, hold) (hold_is_orphan(other) && hold_start[other] < hold_start[hold])
#define is_first_and_long(hold) (is_first_orphan(hold) && hold_is_long(hold))
#define first_orphan_is_long any_hold(is_first_and_long)

/* With PARTS, a call may be for fewer messages than the orphan has. */
inline deliver_hold()
{
    forget();
    outcome = TOOK;
#if PARTS
    if
    :: held_end - held_start == 1 || !takes_singly -> hold_deliver(held_end)
    :: held_end - held_start > 1 && !takes_singly ->
        load(); hold_deliver(held_start + 1);
        holdings_consume()
    :: held_end - held_start > 1 ->
        holdings_shorten();
        if
        :: held -> hold_deliver(held_end)
        :: else -> outcome = AGAIN; await(any_hold(hold_is_free) || !first_orphan_is_long)
        fi
    fi
#else
    hold_deliver(held_end)
#endif
}

/* Which orphan comes first matters only to a full table. */
inline reader_take_orphans()
{
#if TRAYS
    for (index : 0 .. ENTRIES - 1) {
        when(!outcome && !is_feeder, holdings_adopt_entry(index); when(won, outcome = TOOK))
    };
#endif
    for (index : 1 .. HOLDS) {
        when(!RESERVED || is_first_orphan(index), when(!outcome, holdings_adopt_hold(index)));
        when(held, deliver_hold(); break)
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

inline reader_take()
{
    outcome = NOTHING;
#if BELL
    sources_refresh();
#if HOLDS
    when(has_orphans, reader_take_orphans(); has_orphans = (outcome == TOOK));
#endif
#elif HOLDS && (DEATHS || RETURNS || FEED || ORPHANED)
    when(any_hold(hold_is_orphan) || any_orphan_entry, reader_take_orphans());
#endif
#if HEAD_BETS
    if :: !outcome -> emberq_short_pop() :: true fi;
#endif
    when(!outcome, reader_take_from());
    forget()
}

/* Sets `found` if the sleep must be timed. */
inline sources_wake()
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
    when(found, found = false; sources_wake(); bell_sleep(found); found = false)
#else
    await(work_is_waiting)
#endif
}

inline settle_hold()
{
    if
#if FEED
    :: is_feeder -> until = held_end; holdings_move()
    :: !is_feeder -> until = held_end; won = true
#else
    :: until = held_end; won = true
#if BATCH > 1
    :: may_choose && held_end - held_start > 1 -> until = held_start + 1; won = true
#endif
#if RETURNS
    :: may_choose && returns_left -> returns_left--; hold_hand_back(NACK)
#endif
#if SPLITS
    :: may_choose && held_end - held_start > 1 && !front && (spare || any_hold(hold_is_free)) ->
        hold_split(holds_for_all)
#endif
#if TRAYS
    :: my_tray < TRAYS && used < SLOTS ->
        until = min(held_end, held_start + SLOTS - used);
        holdings_move()
#endif
#endif
    fi;
    when(until, hold_release(won))
}

/* An entry of another's tray moves on as it would to a feeder. */
inline settle_entry()
{
    do :: entries & flag(index) -> break :: else -> index++ od;
    if
    :: holdings_settle_entry(index, ACK)
#if !FEED
    :: may_choose && returns_left ->
        returns_left--; holdings_settle_entry(index, NACK); file_announce()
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
    :: held -> settle_hold()
#if FEED
    :: !held && entries && !is_feeder -> settle_entry()
#elif TRAYS
    :: !held && entries -> settle_entry()
#endif
    :: else -> break
    od;
#if TRAYS && !FEED
    when(used, filler_collect());
#endif
#if LEAVES
    if :: spare -> holdings_leave() :: true fi
#endif
}

active [CONSUMERS] proctype reader()
{
    REGISTERS;
    byte outcome;
#if HEAD_BETS
    byte bet = 1; /* a position plus 1 */
#endif
#if HOLDS
    HOLDINGS_REGISTERS;
#endif
#if TRAYS
    FILLER_REGISTERS;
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
                when(used < PREFETCH, reader_take());
#else
                reader_take();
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
#if HEAD_BETS
            bet = 0;
#endif
#if HOLDS
            spare = 0; held = 0; held_start = 0; held_end = 0; earlier = 0;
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
