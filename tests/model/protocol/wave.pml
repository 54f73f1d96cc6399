/*
 * libq/include/emberq/detail/push.h. A wave is one process, and runs on after its host process has
 * died. With CREDIT it asks the host at any time, as in release 0.1.0; looks.pml has the turn.
 */

/* Reserves up to `count` places below the host's `level`. Leaves the first in `at`. */
inline wave_reserve(level)
{
#if CREDIT
    do
    :: !won -> await(credit > 0 || level > granted); refill_and_take(level)
    :: else -> break
    od;
    won = false;
    swap();
#else
    swap(); await(level > taken[device]);
    count = min(count, level - taken[device]);
#endif
    at = taken[device]; taken[device] = at + count
}

#if PORTS
#define host_is_dead is_dead(FIRST_PORT + device)

inline emberq_push_round()
{
    choose_count();
    wave_reserve(freed + SIZE - ports[device].base);
    at = at + ports[device].base;
    write_batch();
    if
#if CUT_OFF
    :: !ports[device].cut_off && device == 0 -> ports[device].cut_off = true
#endif
    ::  store(); stamp[place(at)] = LEAD(at);
        ledger_publish(at, count, (host_is_dead -> OPTIONAL : OWED));
        follows[at] = last;
        last = MESSAGE(at + count - 1)
    fi;
    forget()
}

active [PORTS * WAVES] proctype push_wave()
{
    REGISTERS;
    byte pushes, last;

    atomic {
        await(ports[device].stage == RUNNING);
        mapped = ports[device].memory;
        do
        :: pushes < PUSHES && !ports[device].cut_off -> emberq_push_round(); pushes++
        :: else -> break
        od;
        pushes = 0; last = 0; mapped = 0;
        ports[device].waves_ended++
    }
}
#endif
