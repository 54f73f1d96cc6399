/*
 * libq/core/holdings.c. A consumer works on one hold, `held`, and after a split has a second,
 * `front`, of one message.
 */
#define HOLDINGS_REGISTERS byte spare, held, held_start, held_end, earlier, front, front_start

#define ACK 2
#define NACK 3
#define UNREAD 0

#define is_free_for_all(hold) (hold_is_free(hold) && (hold) <= holds_for_all)

byte returns_left = RETURNS;
#if RESERVED
byte holds_for_all = HOLDS - RESERVED;
#else
#define holds_for_all HOLDS
#endif

/* Only for the design that copies what comes back to a ring of its own, here of one record. */
byte return_ring;

inline orphan_hold(hold, owner)
{
    when(without(orphans_stay_in_place), await(!return_ring); return_ring = hold);
    hold_owner[hold] = owner
}

inline take_if_free(hold, last)
{
    hold <= last && is_hold(hold_is_free, hold) -> spare = hold
}

/* Where holds are split, their order matters, and other seats may have had any of them. */
inline find_spare(last)
{
    swap();
#if SPLITS || PARTS && !RESERVED
    if
    :: take_if_free(1, last) :: take_if_free(2, last)
    :: take_if_free(3, last) :: take_if_free(4, last)
    :: else
    fi;
#else
    d_step {
        for (each : 1 .. last) { when(!spare && hold_is_free(each), spare = each) };
        each = 0
    };
#endif
    when(spare, hold_owner[spare] = me)
}

inline hold_add(hold, start, end)
{
    held = hold; held_start = start; held_end = end
}

inline hold_remove()
{
    held = front; held_start = front_start; held_end = (front -> front_start + 1 : 0);
    front = 0; front_start = 0;
    when(!held, earlier = 0)
}

/* The program gets the records before `end`. */
inline hold_deliver(end)
{
    skip;
    d_step {
        for (each : held_start .. end - 1) { ledger_deliver(each, is_intact(each), earlier) };
        each = 0
    }
}

inline holdings_add_won()
{
    store(); hold_claim[spare] = CLAIM(until, WON);
    hold_add(spare, seen, until);
    spare = 0;
    hold_deliver(held_end)
}

/* Lets go of the records before `until`, which the holder has been reading all along. */
inline hold_release(acknowledges)
{
    store();
    d_step {
        for (each : held_start .. until - 1) {
            when(acknowledges, require(is_intact(each), TORN); ledger_acknowledge(each))
        };
        each = 0
    };
    if
    :: until != held_end -> hold_start[held] = until; held_start = until
    :: else ->
        hold_clear(held);
        when(return_ring == held, return_ring = 0);
        when(!spare && held <= holds_for_all, spare = held);

        /* A store that would change nothing is left out. */
        when(spare != held || earlier, store(); hold_owner[held] = (spare == held -> me : NONE));
        hold_remove()
    fi;
    forget();
    ring_released()
}

/* What goes back unread has not been delivered, so the ledger has nothing to note. */
inline hold_hand_back(verdict)
{
    store(); orphan_hold(held, ORPHAN | (verdict == NACK -> EARLIER : earlier));
    d_step {
        for (each : held_start .. held_end - 1) { when(verdict == NACK, ledger_return(each)) };
        each = 0
    };
    hold_remove();
    unless_off(return_is_announced, file_announce())
}

/* Leaves `front` at 0 if there is no hold for it. */
inline hold_split(last)
{
    when(!spare, find_spare(last));
    if
    :: spare ->
        front = spare; front_start = held_start; spare = 0;
        when(earlier, store(); hold_owner[front] = me | EARLIER);
        store(); hold_start[front] = front_start;
        move_run(held, front_start + 1, front, CLAIM(front_start + 1, WON));
        held_start++
    :: else
    fi
}

/* Sets `won`. */
inline adopt(owner)
{
    swap(); won = (who(owner) == ORPHAN);
    when(won, earlier = owner & EARLIER; owner = me | earlier)
}

inline holdings_adopt_hold(hold)
{
    adopt(hold_owner[hold]);
    when(won, hold_read(hold); require(won, PHANTOM); hold_add(hold, at, until))
}

/* An acquire of an adopted hold's first message. Nothing is held afterwards if it cannot split. */
inline holdings_shorten()
{
    hold_split(HOLDS);
    hold_hand_back(UNREAD)
}

/* A pop of it. */
inline holdings_consume()
{
    until = held_start + 1;
    hold_release(true);
    hold_hand_back(UNREAD)
}

/* Moves the hold's records before `until`. The caller releases them. */
inline holdings_move()
{
    for (at : held_start .. until - 1) {
        load(); require(is_intact(at), TORN);
        filler_stage(MESSAGE(at))
    };
    at = 0;
    move_run(held, until, IN_TRAY + my_tray, next_ticket)
}

inline move_entry(entry)
{
    earlier = entry_owner[entry] & EARLIER;
    filler_stage(entry_body[entry]);
    earlier = 0;
    move_run(IN_TRAY + entry, 0, IN_TRAY + my_tray, next_ticket);
    store(); entry_owner[entry] = NONE;
    entries = entries & ~flag(entry)
}

inline holdings_adopt_entry(entry)
{
    adopt(entry_owner[entry]);
    if
    :: won ->
        require(entry_body[entry], PHANTOM);
        ledger_deliver(message_in(entry), true, earlier);
        entries = entries | flag(entry);
        earlier = 0
    :: else
    fi
}

inline holdings_settle_entry(entry, verdict)
{
    store();
    require(fate[message_in(entry)] == HELD_BY(me), DUPLICATE);
    if
    :: verdict == ACK -> entry_owner[entry] = NONE; ledger_acknowledge(message_in(entry))
    :: verdict == NACK -> entry_owner[entry] = ORPHAN | EARLIER; ledger_return(message_in(entry))
    :: else ->
        entry_owner[entry] = ORPHAN | entry_owner[entry] & EARLIER;
        fate[message_in(entry)] = OWED
    fi;
    entries = entries & ~flag(entry)
}

inline holdings_leave()
{
    store(); hold_owner[spare] = NONE; spare = 0
}
