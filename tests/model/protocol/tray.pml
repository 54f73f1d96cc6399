/*
 * libq/core/tray.c, and holder.c's part in it. Entries are numbered across all trays, and one word,
 * `entry_body`, stands for an entry's offset and size and its bytes in the arena.
 */
#if TRAYS
#define TRAY_REGISTERS byte entries, used, next_ticket = SLOTS, block[SLOTS]

#define my_tray (me - FIRST_CONSUMER)
#define my_entry(ticket) (my_tray * SLOTS + (ticket) % SLOTS)
#define message_in(entry) (entry_body[entry] - 1)
#endif

inline write_entry(entry, bytes)
{
    unless_off(ticket_is_cleared_first, store(); entry_ticket[entry] = 0);
    store(); entry_owner[entry] = me | earlier;
    store(); entry_body[entry] = bytes;
    store(); entry_ticket[entry] = next_ticket
}

/* The tickets that it passes over are void. */
inline tray_stage(bytes)
{
    do :: block[next_ticket % SLOTS] -> next_ticket++ :: else -> break od;
    write_entry(my_entry(next_ticket), bytes);
#if BARE
    if :: cell_write(next_ticket, bytes) :: true fi;
#elif CELLS
    cell_write(next_ticket, bytes);
#endif
    entries = entries | flag(my_entry(next_ticket));
    block[next_ticket % SLOTS] = next_ticket;
    next_ticket++;
    used++
}

inline tray_free_slot(slot)
{
    block[slot] = 0;
    used--
}

inline tray_collect()
{
    for (index : 0 .. SLOTS - 1) {
        when(block[index],
             load(); when(entry_owner[my_entry(index)] == NONE, tray_free_slot(index)))
    };
    index = 0
}

/* Moves the grip's records before `until`. The caller releases them. */
inline holder_move()
{
    for (at : grip_start .. until - 1) {
        load(); require(is_intact(at), TORN);
        tray_stage(MESSAGE(at))
    };
    at = 0;
    move_run(grip, until, IN_TRAY + my_tray, next_ticket)
}

inline move_entry(entry)
{
    earlier = entry_owner[entry] & EARLIER;
    tray_stage(entry_body[entry]);
    earlier = 0;
    move_run(IN_TRAY + entry, 0, IN_TRAY + my_tray, next_ticket);
    store(); entry_owner[entry] = NONE;
    entries = entries & ~flag(entry)
}

inline holder_adopt_entry(entry)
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

#define ACK 2
#define NACK 3
#define UNREAD 0

inline holder_settle_entry(entry, verdict)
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
