/* libq/core/seal.c: the end of the stream. Each part sets `found` if the stream goes on. */
inline ring_is_drained()
{
#if PORTS
    load(); version = phase; mapped = generation;
    if
    :: version != FREE -> walk_begin(version != OPEN); walk_next(version == ABANDONED)
    :: else
    fi;
#else
    walk_begin(true);
    walk_next(false);
    found = (found || at < limit);
#endif
    at = 0; limit = 0; version = 0; mapped = 0
}

inline stream_rings_have_ended()
{
    load(); found = !sealed;
#if PORTS
    when(!found, unless_off(open_port_delays_end, load(); found = (phase == OPEN)));
#endif
    when(!found, ring_is_drained())
}

inline nothing_is_held()
{
#if HAS_MOVES
    load(); version = moves;
#endif
#if HOLDS
    for (index : 1 .. HOLDS) { when(!found, hold_read(index); found = won; at = 0; until = 0) };
#endif
#if TRAYS
    for (index : 0 .. ENTRIES - 1) { when(!found, load(); found = (entry_owner[index] != NONE)) };
#endif
#if HAS_MOVES
    when(!found, unless_off(end_counts_moves, load(); found = (moves != version)));
#endif
    index = 0
}

inline stream_has_ended()
{
    stream_rings_have_ended();
    when(!found, nothing_is_held());
    when(!found, ledger_end());
    forget()
}
