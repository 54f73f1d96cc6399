/*
 * The daemon: libq/core/recover.c, daemon/seats.c and verb_attach.c. One that dies is followed by
 * another, which knows only what is in the file.
 */
byte recovered; /* flags of the seats that are free again */

/* What recovery must not do. It harms only if the message's result was lost. */
inline honour_mark(slot)
{
    if
    :: won && marks[slot] == MARK(entry_ticket[slot], ACK) ->
        won = false;
        when(has_result & flag(message_in(slot)), ledger_acknowledge(message_in(slot)))
    :: else
    fi
}

inline recover_entries()
{
    for (index : 0 .. ENTRIES - 1) {
        load();
        if
        :: who(entry_owner[index]) == seat ->
            /* Nobody else writes these words while the entry is the dead seat's. */
            won = (entry_ticket[index] && !(entry_owner[index] & SPENT));
            unless_off(entry_counts_once_committed,
                       won = (won && entry_ticket[index] < committed[index / SLOTS]));
#if FEED
            when(without(dead_marks_are_ignored), honour_mark(index));
#endif
            store(); entry_owner[index] = (won -> ORPHAN | EARLIER : NONE)
        :: else
        fi
    };
    forget()
}

inline recover_holds()
{
    for (index : 1 .. HOLDS) {
        load();
        if
        :: who(hold_owner[index]) == seat ->
            hold_read(index);
            store(); hold_claim[index] = (won -> CLAIM(until, WON) : 0);
            at = 0; until = 0;
            store();
            unless_off(death_counts_as_delivery, word = EARLIER);
            if :: won -> orphan_hold(index, ORPHAN | word) :: else -> hold_owner[index] = NONE fi;
            won = false; word = 0
        :: else
        fi
    };
    index = 0
}

inline recover_holdings()
{
#if HAS_MOVES
    unless_off(noted_move_is_completed, move_resume(seat));
#endif
#if TRAYS
    recover_entries();
#endif
#if PORTS
    load(); when(phase == OPEN && port_owner == seat, region_abandon());
#endif
#if HOLDS
    recover_holds();
#endif
    skip
}

/* Lowers `until` to the next announcement after `at`. Sets `spoilt` if a live seat contests it. */
inline read_announcements()
{
    for (index : 1 .. PRODUCERS) {
        load();
        if
        :: pushing[index] == at + 1 ->
            when(!(gone & flag(index)), unless_off(contested_hole_waits, spoilt = true))
        :: pushing[index] > at + 1 && pushing[index] <= until ->
            if
            :: gone & flag(index) ->
                unless_off(pad_ends_at_dead_announcement, until = pushing[index] - 1)
            :: else -> unless_off(pad_ends_at_live_announcement, until = pushing[index] - 1)
            fi
        :: else
        fi
    };
    index = 0
}

/* Sets `won`. */
inline is_unpublished()
{
    load(); won = !ring_is_stamped(at);
    when(won, unless_off(old_announcement_is_distrusted, load(); won = (head <= at)))
}

/* Sets `spoilt` if it has to be asked again. */
inline recover_hole()
{
    load(); until = tail;
    if
    :: pushing[seat] && pushing[seat] <= until ->
        at = pushing[seat] - 1;
        if
        :: without(announcements_before_stamps) -> is_unpublished(); read_announcements()
        :: else -> read_announcements(); is_unpublished()
        fi;
        spoilt = (spoilt && won);
        if
        :: won && !spoilt ->
            index = at + 1;
            ring_find_lead(until);
            store(); body[place(at)] = PAD + until - at;
            store(); stamp[place(at)] = LEAD(at)
        :: else
        fi
    :: else
    fi;
    at = 0; until = 0; won = false;
    when(pushing[seat] && !spoilt, store(); pushing[seat] = 0)
}

inline recover_loose_ends()
{
#if SEALERS
    unless_off(recovery_completes_seal, seal_complete());
#endif
    unless_off(recovery_reclaims, ring_released());
    unless_off(recovery_wakes, file_announce())
}

inline recover_seat()
{
    recover_holdings();
#if PRODUCERS > 1
    recover_hole();
#endif
    recover_loose_ends();
    if
    :: spoilt -> put_off = put_off | flag(seat)
    :: else -> store(); recovered = recovered | flag(seat)
    fi;
    forget()
}

/* A seat that it found alive may die at any time afterwards. */
inline seats_sweep()
{
    gone = dead;
    put_off = 0;
    for (seat : 1 .. SEATS - 1) { when(gone & ~recovered & flag(seat), recover_seat()) };
    seat = 0; gone = 0
}

#define contests(other, seat) \
    ((other) <= PRODUCERS && !is_dead(other) && pushing[(other) % SEATS] == pushing[seat])
#define is_put_off(seat) \
    ((seat) <= PRODUCERS && put_off & flag(seat) && \
     (contests(1, (seat) % SEATS) || contests(2, (seat) % SEATS) || contests(3, (seat) % SEATS)))
#define sweep_is_due \
    (dead & ~recovered & ~((is_put_off(1) -> flag(1) : 0) | (is_put_off(2) -> flag(2) : 0)))

inline attach()
{
    seat = FIRST_PORT + (ports[0].stage != ASKING);
    load(); found = sealed;
    if
    :: !found ->
        when(phase == FREE, region_open());
        region_reopen(seat)
    :: else
    fi;
    port_of(seat).base = tail;
    port_of(seat).memory = generation;
    port_of(seat).stage = (found -> REFUSED : RUNNING);
    seat = 0; found = false
}

#define attach_is_due \
    ((ports[0].stage == ASKING || ports[PORTS - 1].stage == ASKING) && \
     (phase == FREE || phase == CLOSED))
#define retirement_is_due \
    (phase >= CLOSED && head >= tail && (!has_tried || !any_hold(hold_is_used)))

#if DEATHS || PORTS
active proctype daemon()
{
    REGISTERS;
    byte seat, gone, put_off;
    bit is_new, has_tried, is_attaching;

    atomic {
        MORTAL(true);
        do
        ::  {
                if
#if DEATHS || SEALERS
                :: !is_new && sweep_is_due -> seats_sweep()
                :: is_new -> is_new = false; recover_loose_ends()
#endif
#if PORTS
                :: !is_new && attach_is_due -> is_attaching = true; attach(); is_attaching = false
#if RETIRES
                :: !is_new && retirement_is_due ->
                    region_retire(); has_tried = (phase != FREE); forget()
#endif
#endif
                fi
            } unless {
                fatal -> die();
#if PORTS
                when(is_attaching, port_of(seat).stage = REFUSED; is_attaching = false);
#endif
                seat = 0; gone = 0; put_off = 0; has_tried = false; is_new = true
            }
        od
    }
}
#endif
