/*
 * The device's half: libq/include/emberq/detail/credit.h and push.h. A wave is one process, and
 * runs on after its host process has died. Without CREDIT, the credit is taken in one step.
 */
#if PORTS || FEED
#if PORTS
#define DEVICES PORTS
#define device ((me - SEATS) / WAVES)
#else
#define DEVICES 1
#define device 0
#endif
byte taken[DEVICES];
#if CREDIT
short credit;
byte granted;
#endif
#endif

inline emberq_credit_give(amount)
{
    swap(); credit = credit + amount
}

/* Brings the level `seen`. `known` is what the leader read of `granted`, and then its gain. */
inline emberq_credit_refill()
{
    swap();
    unless_off(refill_adds_its_gain, known = granted);
    when(seen > granted, granted = seen);
    known = (seen > known -> seen - known : 0)
}

/* Pays in the gain `known`, and takes `count` or gives that back. Sets `won`. */
inline emberq_credit_take()
{
    swap(); won = (known >= count || credit + known >= count); credit = credit + known - count;
    when(without(gain_pays_for_own_tickets), when(known >= count, credit = credit + count));
    when(without(overdraft_is_undone), won = true);
    when(without(failed_take_pays_gain), when(!won, count = count - known));
    known = 0;
    when(!won, emberq_credit_give(count))
}

/* One try for credit for up to `count` places below the host's `level`. Sets `won`. */
inline refill_and_take(level)
{
    load();
    if
    :: credit < count ->
        load(); seen = level;
        load(); known = granted;
        when(seen > known, emberq_credit_refill(); when(known, emberq_credit_give(known)));
        seen = 0; known = 0;
        load()
    :: else
    fi;
    when(credit > 0, count = min(count, credit); emberq_credit_take())
}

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
    ring_write();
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
