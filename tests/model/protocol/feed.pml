/*
 * libq/core/feed.c. With FEED, the first consumer is a pop port's feeder. The ledger has a message
 * as the feeder's until the feeder settles it.
 */
#if FEED
byte pop_waves_ended;
bit rival_may_start;
byte recalls_left = RECALLS;

#define is_feeder (me == FIRST_CONSUMER)
#define is_left_alone(slot) \
    (returned & flag(slot) && (entry_owner[slot] == NONE || is_orphan_entry(slot)))
#define feed_has_work \
    (any_slot(is_settled) || any_slot(is_left_alone) || used < PREFETCH && work_is_waiting)
#define next_to_recall (recall_end > oldest -> recall_end : oldest)
#define feed_may_recall (recalls_left && next_to_recall < next_ticket)
#else
#define is_feeder false
#endif

inline offer_again(slot)
{
    store(); entry_owner[slot] = me | EARLIER;
    move_entry(slot)
}

/* With RIVAL, the second consumer starts here and races the feeder for the message. */
inline hand_back_unread(slot)
{
    holdings_settle_entry(slot, UNREAD);
#if RIVAL
    rival_may_start = true;
#endif
    if
    :: without(returned_slot_is_kept) -> filler_free_slot(slot)
    :: else -> returned = returned | flag(slot)
    fi
}

inline act_on_mark(slot)
{
    if
    :: word == ACK -> holdings_settle_entry(slot, ACK); filler_free_slot(slot)
    :: word == NACK -> offer_again(slot); filler_free_slot(slot)
    :: word == RETURNED -> hand_back_unread(slot)
    fi
}

inline visit_returned()
{
    for (index : 0 .. SLOTS - 1) {
        if
        :: returned & flag(index) ->
            holdings_adopt_entry(index);
            when(won, won = false; move_entry(index));
            load();
            when(entry_owner[index] == NONE,
                 returned = returned & ~flag(index); filler_free_slot(index))
        :: else
        fi
    };
    forget()
}

inline feed_recall()
{
    at = next_to_recall;
    recall_end = at + 1;
    if
    :: filler_has(at) ->
        recalls_left--;
        cells_recall(at % SLOTS);
        when(without(recall_waits_for_mark), hand_back_unread(at % SLOTS))
    :: else
    fi;
    at = 0
}

inline feed_finish()
{
    when(without(finish_leaves_returned), returned = 0);
    for (index : 0 .. SLOTS - 1) {
        if
        :: block[index] && !(returned & flag(index)) ->
            marks_read(index);
            word = (word == TAKEN -> NACK : word % NO_MARK);
            holdings_settle_entry(index, word);
            filler_free_slot(index)
        :: else
        fi
    };
    forget()
}
