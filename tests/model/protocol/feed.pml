/*
 * libq/core/feed.c. With FEED, the first consumer is a pop port's feeder. The ledger has a message
 * as the feeder's until the feeder settles it.
 */
#if FEED
#define TAKEN 1
#define MARK(ticket, verdict) (4 * (ticket) + (verdict))

byte marks[SLOTS];
byte in_kernel;  /* for the ledger: flags of the messages that a wave has and has not refused */
byte has_result; /* and of those whose work was done while the process lived */
byte pop_waves_ended;

#define is_feeder (me == FIRST_CONSUMER)
#define is_marked(slot) (block[slot] && marks[slot] >= MARK(block[slot], ACK))
#define feed_has_marks (is_marked(0) || is_marked(1) || is_marked(SLOTS - 1))
#endif

/* Leaves the verdict in `word`. */
inline read_mark(slot)
{
    load();
    if
    :: without(mark_names_ticket) -> word = marks[slot] % 4
    :: else -> word = (marks[slot] / 4 == block[slot] -> marks[slot] % 4 : 0)
    fi;
    require(word != ACK || has_result & flag(message_in(slot)), LOST)
}

inline offer_again(slot)
{
    store(); entry_owner[slot] = me | EARLIER;
    move_entry(slot)
}

inline feed_collect()
{
    for (index : 0 .. SLOTS - 1) {
        if
        :: block[index] ->
            read_mark(index);
            if
            :: word == ACK -> holder_settle_entry(index, ACK); tray_free_slot(index)
            :: word == NACK -> offer_again(index); tray_free_slot(index)
            :: else
            fi;
            word = 0
        :: else
        fi
    };
    index = 0
}

inline feed_finish()
{
    for (index : 0 .. SLOTS - 1) {
        if
        :: block[index] ->
            read_mark(index);
            when(word == TAKEN, word = NACK);
            holder_settle_entry(index, word);
            tray_free_slot(index)
        :: else
        fi
    };
    forget()
}
