/*
 * libq/core/filler.c. Entries are numbered across all trays, and one word, `entry_body`, stands for
 * an entry's offset and size and its bytes in the arena.
 */
#if TRAYS
#define FILLER_REGISTERS byte entries, used, next_ticket = SLOTS, block[SLOTS]

#define my_tray (me - FIRST_CONSUMER)
#define my_entry(ticket) (my_tray * SLOTS + (ticket) % SLOTS)
#define message_in(entry) (entry_body[entry] - 1)
#endif

inline entry_write(entry, bytes)
{
    unless_off(ticket_is_cleared_first, store(); entry_ticket[entry] = 0);
    store(); entry_owner[entry] = me | earlier;
    store(); entry_body[entry] = bytes;
    store(); entry_ticket[entry] = next_ticket
}

/* The tickets that it passes over are void. */
inline filler_stage(bytes)
{
    do :: block[next_ticket % SLOTS] -> next_ticket++ :: else -> break od;
    entry_write(my_entry(next_ticket), bytes);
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

inline filler_free_slot(slot)
{
    block[slot] = 0;
    used--
}

inline filler_collect()
{
    for (index : 0 .. SLOTS - 1) {
        when(block[index],
             load(); when(entry_owner[my_entry(index)] == NONE, filler_free_slot(index)))
    };
    index = 0
}
