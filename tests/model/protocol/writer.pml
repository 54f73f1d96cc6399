/*
 * libq/core/writer.c. The last producer never dies, and pushes until the tail is at MESSAGES. The
 * others make one push each, and leave the reclaiming to it. A producer's cached limit is taken to
 * be as good as it could be. With IN_TURN, each starts once the one before has reserved or died.
 * With BETS, a push may start from the private `tail`: the ring's start, or its last push's end.
 */
byte turn;

inline emberq_short_take_place()
{
    store(); pushing[me] = at + 1;
    swap(); won = (tail == at && !sealed);
    if
    :: won ->
        tail = at + count;
#if BETS
        bet = (me == PRODUCERS -> tail + 1 : 0);
#endif
#if IN_TURN
        turn = me + 1
#endif
    :: else -> store(); pushing[me] = 0
    fi
}

inline emberq_short_publish()
{
    store(); ledger_publish(at, count, OWED);
#if STORE_BUFFER
    buffered[me] = at + 1;
    forget();
#else
    stamp[place(at)] = LEAD(at);
    forget();
    store(); pushing[me] = 0;
#endif
    bell_ring()
}

#if PRODUCERS
active [PRODUCERS] proctype writer()
{
    REGISTERS;
#if BETS
    byte bet = 1; /* a position plus 1, or 0 once it has been tried */
#endif

    atomic {
        MORTAL(me < PRODUCERS);
#if IN_TURN
        await(me == 1 || turn == me || is_dead(me - 1));
#endif
        {
            do
            ::
#if BETS
                if :: bet -> at = bet - 1; bet = 0 :: bet = 0; load(); at = tail fi;
#else
                load(); at = tail;
#endif
                when(sealed || at == MESSAGES, break);
                choose_count();
                count = min(count, min(MESSAGES, freed + SIZE) - at);
                if
                :: count ->
                    emberq_short_take_place();
                    when(won, write_batch(); emberq_short_publish(); when(me < PRODUCERS, break))
                :: !count && me < PRODUCERS ->
                    at = 0; await(tail < freed + SIZE || tail == MESSAGES)
                :: else ->
                    at = 0;
                    ring_reclaim();
                    known = 0;
                    await(tail < freed + SIZE || ring_can_be_reclaimed || tail == MESSAGES)
                fi;
                forget()
            od;
            forget()
        } unless { fatal -> client_die() }
    }
}
#endif
