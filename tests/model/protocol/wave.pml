/*
 * The device's half: libq/include/emberq/detail/credit.h, push.h and pop.h. A wave is one process,
 * and runs on after its host process has died. Without CREDIT, the credit is taken in one step.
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

/* `known` is what the leader read of `granted` before. */
inline emberq_credit_refill()
{
    swap();
    unless_off(refill_adds_its_gain, known = granted);
    when(seen > granted, granted = seen);
    when(seen > known, swap(); credit = credit + seen - known)
}

inline emberq_credit_take()
{
    swap(); won = (credit >= count); credit = credit - count;
    when(without(overdraft_is_undone), won = true);
    when(!won, swap(); credit = credit + count)
}

/* Reserves up to `count` places below the host's `level`. Leaves the first in `at`. */
inline wave_reserve(level)
{
#if CREDIT
    do
    :: !won ->
        await(credit > 0 || level > granted);
        load();
        if
        :: credit < count ->
            load(); seen = level;
            load(); known = granted;
            when(seen > known, emberq_credit_refill());
            seen = 0; known = 0;
            load()
        :: else
        fi;
        when(credit > 0, count = min(count, credit); emberq_credit_take())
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

#if FEED
#define host_is_dead is_dead(FIRST_CONSUMER)

/* Sets `found` unless the ticket `at` is void, and leaves the message in `word`. */
inline emberq_pop_entry()
{
    load(); found = (entry_ticket[at % SLOTS] == at);
    when(without(void_tickets_are_skipped), found = true);
    if
    :: found ->
        load(); word = message_in(at % SLOTS);
        require(host_is_dead || fate[word] == HELD_BY(FIRST_CONSUMER) && !(in_kernel & flag(word)),
                DUPLICATE);
        in_kernel = in_kernel | flag(word)
    :: else
    fi
}

/* A result counts only if it was pushed while the process lived. */
inline work_and_settle()
{
    store(); marks[at % SLOTS] = MARK(at, TAKEN);
    if
    ::  store(); when(!host_is_dead, has_result = has_result | flag(word));
        store(); marks[at % SLOTS] = MARK(at, ACK)
    :: returns_left ->
        returns_left--;
        store(); marks[at % SLOTS] = MARK(at, NACK);
        in_kernel = in_kernel & ~flag(word)
    fi
}

/* The first wave takes up to POPS messages, another just one. Each gives up once all is at rest. */
active [WAVES] proctype pop_wave()
{
    REGISTERS;
    byte pops;

    atomic {
        do
        :: pops < (me == SEATS -> POPS : 1) && committed[0] - SLOTS > taken[0] ->
            swap();
            when(committed[0] - SLOTS > taken[0],
                 at = SLOTS + taken[0]; taken[0]++; emberq_pop_entry());
            when(found, work_and_settle(); pops++);
            forget()
        :: pops == (me == SEATS -> POPS : 1) || timeout -> break
        od;
        pops = 0;
        pop_waves_ended++
    }
}
#endif
