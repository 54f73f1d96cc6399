/* libq/core/move.c: a split, or a transfer into a tray, with its note in the seat. */
#define IN_TRAY 16 /* added to an entry or a tray, to tell it from a hold in a note */

#if HAS_MOVES
typedef Note { byte from, from_start, to, to_value };
Note note[SEATS];
byte moves;
#endif

inline move_apply(seat)
{
    store();
    if
    :: note[seat].to < IN_TRAY -> hold_claim[note[seat].to] = note[seat].to_value
#if TRAYS
    :: else -> committed[note[seat].to - IN_TRAY] = note[seat].to_value
#endif
    fi;
    swap(); moves++;
    store();
    if
    :: note[seat].from < IN_TRAY -> hold_start[note[seat].from] = note[seat].from_start
#if TRAYS
    :: else ->
        word = note[seat].from - IN_TRAY;
        unless_off(moved_entry_is_spent, entry_owner[word] = entry_owner[word] | SPENT);
        word = 0
#endif
    fi;
    store(); note[seat].from = 0;
    note[seat].from_start = 0; note[seat].to = 0; note[seat].to_value = 0
}

/* Nobody reads the rest of a note before its `from`, so it is written in one step. */
inline move_run(source, source_start, target, target_value)
{
    store();
    note[me].from_start = source_start; note[me].to = target; note[me].to_value = target_value;
    note[me].from = source;
    move_apply(me)
}

inline move_resume(seat)
{
    load(); when(note[seat].from, move_apply(seat))
}
