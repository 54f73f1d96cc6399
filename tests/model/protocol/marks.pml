/* libq/core/marks.c: the feeder reads marks in the order of their tickets. */
#if FEED
#define RETURNED UNREAD
#define TAKEN 1
#define NO_MARK 4
#define MARK(ticket, verdict) (4 * (ticket) + (verdict))

/* Flags are by slot. `overdue` is the ledger's: the marks that the look under way has to find. */
#define FEED_REGISTERS byte oldest = SLOTS, recall_end, late, returned, overdue

byte marks[SLOTS];
byte in_kernel;  /* for the ledger: flags of the messages that a wave has and has not refused */
byte has_result; /* and of those whose work was done while the process lived */

#define filler_has(ticket) (block[(ticket) % SLOTS] == (ticket))
#define has_mark(slot) (block[slot] && marks[slot] / 4 == block[slot])
#define is_settled(slot) (has_mark(slot) && marks[slot] % 4 != TAKEN && !(returned & flag(slot)))
#define is_marked_behind(slot) (has_mark(slot) && block[slot] > oldest)
#define any_slot(test) (test(0) || test(1) || test(SLOTS - 1))
#endif

/* Leaves the verdict in `word`. */
inline marks_read(slot)
{
    load();
    if
    :: without(mark_names_ticket) -> word = (marks[slot] -> marks[slot] % 4 : NO_MARK)
    :: else -> word = (has_mark(slot) -> marks[slot] % 4 : NO_MARK)
    fi;
    require(word != ACK || has_result & flag(message_in(slot)), LOST)
}

inline sort_out(slot)
{
    if
    :: word == NO_MARK || word == TAKEN -> unless_off(late_ticket_is_kept, late = late | flag(slot))
    :: else -> late = late & ~flag(slot); overdue = overdue & ~flag(slot); act_on_mark(slot)
    fi;
    word = 0
}

/* A thorough look. A mark stays until its ticket is collected, so the search is one step. */
inline marks_collect()
{
    skip;
    d_step {
        for (each : 0 .. SLOTS - 1) { when(is_settled(each), overdue = overdue | flag(each)) };
        each = 0
    };
    for (index : 0 .. SLOTS - 1) { when(late & flag(index), marks_read(index); sort_out(index)) };
    do
    :: oldest < next_ticket && filler_has(oldest) ->
        index = oldest % SLOTS;
        marks_read(index);
        if
        :: word == NO_MARK ->
            when(without(search_passes_unmarked_ticket), break);
            load(); when(!any_slot(is_marked_behind), break)
        :: else
        fi;
        sort_out(index);
        oldest++
    :: oldest < next_ticket && !filler_has(oldest) -> oldest++
    :: else -> break
    od;
    require(!overdue, WEDGED);
    index = 0; word = 0
}
