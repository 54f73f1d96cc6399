/*
 * libq/include/emberq/detail/take.h and pop.h, and the pop of release 0.1.0, whose kernels can
 * share a port with today's. A round is about the tickets from `at`, and lane `index` keeps its
 * message in got[index]. Without CREDIT, tickets are drawn in one step.
 */
#if FEED
#define host_is_dead is_dead(FIRST_CONSUMER)
#define reads_cells (me - SEATS < CELLS)
#define issued (committed[0] - SLOTS)
#define my_ticket (SLOTS + at + index)
#define my_slot (my_ticket % SLOTS)
#define my_message (got[index].data - 1)
#define each_lane index : 0 .. count - 1

/* In `data`, for no message. Once a lane has inspected its cell, `check` says if that was whole. */
#define VOID 0
#define RECALLED 255

#if CREDIT
#define round_is_worthwhile (credit > 0 || issued > granted)
#else
#define round_is_worthwhile (issued > taken[0])
#endif

/* All is at rest, and a wave still wants a message. So the port should have none. */
#define is_the_port_s(slot) (who(entry_owner[slot]) == FIRST_CONSUMER)
#define give_up() require(host_is_dead || !any_slot(is_the_port_s), WEDGED); goto leave

inline read_entry_ticket()
{
    load(); found = (entry_ticket[my_slot] == my_ticket);
    when(without(void_tickets_are_skipped), found = true)
}

inline read_entry_rest()
{
    load();
    got[index].about = entry_owner[my_slot] & EARLIER;
    got[index].data = entry_body[my_slot]
}

/* Today's code has no order between the two reads. */
inline emberq_take_entry()
{
    require(my_ticket < committed[0], PHANTOM);
    if
    :: read_entry_ticket(); when(found, read_entry_rest())
#if TEARS
    :: reads_cells -> read_entry_rest(); read_entry_ticket()
#endif
    fi;
    when(!found, got[index].data = VOID; got[index].about = 0);
    found = false
}

/* It looks before it takes when some buffer may be too small. */
inline released_pop_round()
{
    count = 1;
#if CREDIT
    refill_and_take(issued);
    if
    :: won -> draw(); emberq_take_entry()
    :: won ->
        load(); at = taken[0]; emberq_take_entry();
        confirm(); when(!won, emberq_credit_give(1))
    :: else
    fi
#else
    swap(); won = (issued > taken[0]);
    when(won, at = taken[0]; taken[0]++; emberq_take_entry())
#endif
}

#if CELLS
/* The words of a trip, in `word` while they are outstanding. */
#define LEVEL 1
#define CELL 14

#define arrive(which, action) word & which -> load(); word = word & ~which; action

inline load_cells()
{
    for (each_lane) {
        cell_load(my_slot, check); cell_load(my_slot, about); cell_load(my_slot, data)
    };
    index = 0
}

/*
 * The words arrive in any order. A peek that finds nothing changes nothing, so here it waits for a
 * level that shows something, and leaves that in `seen`.
 */
inline emberq_take_poll()
{
    do
    :: word & LEVEL && issued > at -> load(); seen = issued; word = word & ~LEVEL
#if TEARS
    :: arrive(2, cell_load(my_slot, check))
    :: arrive(4, cell_load(my_slot, about))
    :: arrive(8, cell_load(my_slot, data))
#else
    :: arrive(CELL, load_cells())
#endif
    :: word == LEVEL && timeout -> give_up()
    :: !word -> break
    od
}

inline emberq_take_inspect()
{
    flaw = got[index].check ^ CHECK(my_ticket, got[index].about, got[index].data);
    when(without(check_names_ticket), when(got[index].check > 0, flaw = flaw & 255));
    when(without(check_covers_about), flaw = flaw & ~EARLIER);
    when(without(check_covers_payload), flaw = flaw & ~(EARLIER - 1));
    got[index].check = (flaw == 0);
    if
    :: flaw == 0
    :: flaw == ~0 -> flaw = 0; got[index].about = 0; got[index].data = RECALLED
    :: else ->
        flaw = 0; got[index].about = 0; got[index].data = VOID;
        unless_off(bad_cell_leads_to_entry, emberq_take_entry())
    fi
}

#if MISFIT
/* The wave's buffers are too small for message MISFIT, until it has been told so. */
#define is_misfit (got[index].data == MISFIT && !has_grown)

/* A peek takes the tickets before a misfit, which may be none. `spoilt` says that it met one. */
inline stop_at_misfit()
{
    for (each_lane) { when(is_misfit, spoilt = true; break) };
    unless_off(peek_stops_at_misfit, count = index);
    index = 0
}

/* A drawn misfit is the wave's own, so it goes back like any message that is refused. */
inline refuse_misfit()
{
    require(!spoilt, MISCOUNTED);
    unless_off(drawn_misfit_is_refused, mark(NACK));
    came_back = came_back | flag(my_message);
    has_grown = true
}
#endif

/* Sizes and the turn to look decide between a draw and a peek, so here it can be either. */
inline emberq_take_round()
{
    if
    :: count = 1
#if LANES > 1
    :: count = LANES
#endif
    fi;
    if
    :: round_is_worthwhile ->
#if CREDIT
        load(); when(credit > 0, count = min(count, credit); take_or_give_back());
        when(won, draw());
#else
        swap(); won = (issued >= taken[0] + count);
        when(won, at = taken[0]; taken[0] = at + count);
#endif
        when(won, word = CELL; emberq_take_poll(); inspect_all())
    :: load(); at = taken[0];
        word = CELL | LEVEL;
        emberq_take_poll();
        count = min(count, seen - at);
#if CREDIT
        emberq_credit_refill();
#endif
        seen = 0;
        inspect_all();
#if MISFIT
        stop_at_misfit();
        when(without(misfit_pays_gain), when(!count, known = 0));
#endif
        emberq_take_confirm();
        when(without(only_owner_returns), when(got[0].data == RECALLED, won = true; count = 1))
    fi
}

inline inspect_all()
{
    for (each_lane) { emberq_take_inspect() };
    index = 0
}
#endif

inline mark(verdict)
{
    store(); marks[my_slot] = MARK(my_ticket, verdict)
}

inline ledger_hand_to_lane()
{
    require(got[index].data <= POSITIONS, PHANTOM);
    require(host_is_dead || fate[my_message] == HELD_BY(FIRST_CONSUMER) &&
            !(in_kernel & flag(my_message)), DUPLICATE);
    require(entry_ticket[my_slot] == my_ticket && entry_body[my_slot] == got[index].data, TORN);
    require(got[index].about || !(came_back & flag(my_message)) || host_is_dead, MISCOUNTED);
    in_kernel = in_kernel | flag(my_message)
}

/* A result counts only if it was pushed while the process lived. */
#define ledger_note_result() when(!host_is_dead, has_result = has_result | flag(my_message))

/* A lane reads the arena until it settles. A pop of a small value leaves out the first mark. */
inline acquire_and_settle()
{
    if
    :: mark(TAKEN)
#if BARE
    :: !got[index].check
#endif
    fi;
    if
    ::  when(without(ack_follows_arena_read), ledger_note_result(); mark(ACK));
        load();
        require(host_is_dead || is_the_port_s(my_slot) && entry_ticket[my_slot] == my_ticket, TORN);
        ledger_note_result();
        mark(ACK)
    :: returns_left ->
        returns_left--;
        mark(NACK);
        in_kernel = in_kernel & ~flag(my_message);
        when(!host_is_dead, came_back = came_back | flag(my_message))
    fi
}

/* The lane has the bytes already, so there is no mark until they are in the caller's buffer. */
inline pop_from_cell()
{
    when(without(ack_follows_copy), mark(ACK); store());
    ledger_note_result();
    mark(ACK)
}

inline use_ticket()
{
    if
    :: got[index].data == VOID
#if MISFIT
    :: reads_cells && is_misfit -> refuse_misfit()
#endif
    :: got[index].data == RECALLED -> unless_off(recalled_ticket_is_marked, mark(RETURNED))
    :: else ->
        ledger_hand_to_lane();
        pops++;
        if
        :: got[index].check -> pop_from_cell()
#if POPS_ONLY
        :: else -> acquire_and_settle()
#else
        :: acquire_and_settle()
#endif
        fi
    fi
}

inline forget_round()
{
    forget();
    d_step {
        for (each : 0 .. LANES - 1) {
            got[each].check = 0; got[each].about = 0; got[each].data = 0
        };
        each = 0
    }
}

/* The first wave takes up to POPS messages, another just one. */
#define wants_more (pops < (me == SEATS -> POPS : 1))

active [WAVES] proctype pop_wave()
{
    REGISTERS;
    Cell got[LANES];
    short flaw;
    byte pops;
#if MISFIT
    bit has_grown;
#endif

    atomic {
        do
        :: wants_more && (round_is_worthwhile || reads_cells && taken[0] == issued) ->
            if
#if CELLS
            :: reads_cells -> emberq_take_round()
#endif
#if CELLS < WAVES
            :: !reads_cells -> released_pop_round()
#endif
            fi;
            when(won, for (each_lane) { use_ticket() });
#if MISFIT
            when(won && spoilt, has_grown = true);
#endif
            forget_round()
        :: wants_more && timeout -> give_up()
        :: !wants_more -> break
#if RIVAL
        :: break /* the kernel ends early */
#endif
        od;
leave:  forget_round();
        pops = 0;
        pop_waves_ended++
    }
}

#if STRAYS
/* One store to any word of a cell, at any time, of a value that some cell has had. */
active proctype stray()
{
    if
    :: cells[0].check = CHECK(SLOTS, 0, MESSAGE(0))
    :: cells[0].about = cells[0].about ^ EARLIER
    :: cells[0].data = MESSAGE(1)
    fi
}
#endif
#endif
