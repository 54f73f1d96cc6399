/*
 * libq/include/emberq/detail/fifo_round.h. The lanes of a wave are in lockstep: they all finish one
 * of the four steps before any begins the next. Within one, their accesses arrive in any order.
 */
#define free_in(word) (pushes -> CAPACITY - (word) % BODY : -(word))
#if FIFOS == 1
#define members lanes
#define groups_of(some) ((some) != 0)
#else
#define members (lanes & flag(group))
#define groups_of(some) (some)
#endif
#define granted (members & served)

#define index_of(lane) (ticket[lane] % SLOTS)
#define turn_of(lane) fifos[fifo_of(lane)].turns[index_of(lane)]
#define word_of(lane, word) fifos[fifo_of(lane)].words[2 * index_of(lane) + word]
#define turn_for(lane) (ticket[lane] / SLOTS * 2 + side)
#define is_due(lane) (turn_of(lane) == turn_for(lane) || \
                      ignores_lap && turn_of(lane) % 2 == side || ignores_turn)
#define due (has_ticket & (is_due(0) | is_due(1) << 1))

/* Leaves the count in `got`. */
inline emberq_fifo_claim()
{
    free = free_in(seen);
    when(without(claim_follows_look), free = 1);
    do
    :: free > 0 && got < size(members) ->
        asked = size(members) - got;
        seen = 0; unless_off(claim_is_checked, free = 0); /* so that leftovers make no states */
        access(); seen = fifo.claims[side]; fifo.claims[side] = seen + asked;
        unless_off(claim_is_checked, free = free_in(seen));
        seen = 0;
        ledger_add(free > 0);
        when(free >= asked, got = got + asked; break);
        when(free > 0, got = got + free; asked = asked - free);
        free = 0;
        access(); fifo.claims[side] = fifo.claims[side] - asked; seen = fifo.claims[side];
        unless_off(undo_looks_again, free = free_in(seen))
    :: else -> break
    od;
    free = 0; asked = 0
}

inline emberq_fifo_claim_room_or_items()
{
    access(); seen = fifo.claims[side];
    ledger.calling[side] = ledger.calling[side] + size(members);
    if
    :: call == TAKE ->
        access();
        when(fifo.claims[PUSH] == 0, reason = EPIPE);
        when(fifo.claims[PUSH] >= OVERFLOWED, reason = ENOSPC);
        ledger_end_loop()
    :: else
    fi;
    when(!reason, emberq_fifo_claim());
    when(got < size(members), ledger_refuse(size(members) - got));
    when(pushes && got < size(members) && seen >= BODY,
         unless_off(overflow_never_waits, reason = ENOSPC));
    seen = 0;
    if
    :: pushes && reason ->
        unless_off(overflow_ends_loops,
                   access(); fifo.claims[PUSH] = fifo.claims[PUSH] | OVERFLOWED);
        dropped = true
    :: else
    fi;
    served = served | (got == size(members) -> members : (got -> FIRST : 0));
    got = 0
}

inline take_tickets()
{
    access();
    when(granted & FIRST, ticket[0] = fifo.tickets[side]; fifo.tickets[side]++);
    when(granted & SECOND, ticket[1] = fifo.tickets[side]; fifo.tickets[side]++)
}

/* An item has two words, and the lanes that are `ready` copy each in one instruction. */
inline copy_items()
{
    access();
    d_step {
        for (each : 0 .. 1) {
            when(ready & flag(each) && pushes, word_of(each, 0) = ticket[each] + 1);
            when(ready & flag(each) && !pushes, item[each] = word_of(each, 0))
        };
        skip
    };
    access();
    d_step {
        for (each : 0 .. 1) {
            when(ready & flag(each) && pushes, word_of(each, 1) = ticket[each] + 1);
            when(ready & flag(each) && !pushes,
                 ledger_receive(item[each], word_of(each, 1), ticket[each] + 1));
            item[each] = 0
        };
        skip
    }
}

inline pass_turns_on()
{
    in_any_order(ready, lane, access(); turn_of(lane) = mine[lane] + 1)
}

inline emberq_fifo_use_slots()
{
    when(without(turn_has_lap), ignores_lap = true);
    when(without(turn_is_awaited), ignores_turn = true);
    when(without(lanes_go_singly), waits_for_all = true);
    has_ticket = served;
    do
    :: has_ticket ->
        access();
        require(!ALONE || due == has_ticket, STALLED);
        poll(due && (due == has_ticket || !waits_for_all));
        if /* one lane's load may have come too early */
        :: ready = (due == has_ticket || !waits_for_all -> due : 0)
        :: due == BOTH && !waits_for_all -> if :: ready = FIRST :: ready = SECOND fi
        fi;
        when(ready & FIRST, mine[0] = (ignores_lap -> turn_of(0) : turn_for(0)));
        when(ready & SECOND, mine[1] = (ignores_lap -> turn_of(1) : turn_for(1)));
        when(without(turn_follows_copy), pass_turns_on());
        when(ready, copy_items());
        pass_turns_on();
        has_ticket = has_ticket & ~ready;
        ready = 0; mine[0] = 0; mine[1] = 0
    :: else -> break
    od;
    ticket[0] = 0; ticket[1] = 0
}

inline emberq_fifo_hand_over()
{
    access();
    fifo.claims[1 - side] = fifo.claims[1 - side] - size(granted);
    when(call == TAKE, when(without(item_becomes_body_at_once), access());
         fifo.claims[PUSH] = fifo.claims[PUSH] + size(granted) * BODY)
}

/* Leaves the `lanes` that succeed in `served`. The rest have a `reason`, or may try again. */
inline emberq_fifo_round()
{
    served = 0;
    in_any_order(groups_of(lanes), group, emberq_fifo_claim_room_or_items());
    when(without(offer_comes_last),
         in_any_order(groups_of(served), group, emberq_fifo_hand_over()));
    in_any_order(groups_of(served), group, take_tickets());
    emberq_fifo_use_slots();
    in_any_order(groups_of(served), group,
                 unless_off(offer_comes_last, emberq_fifo_hand_over()); ledger_serve(size(granted)))
}
