/*
 * libq/core/region.c and libq/api/port.c: one entry of the ring table, which the ports use one
 * after another. Also the seal, with which the opening of a port races.
 */
#if PORTS
#define ASKING 1
#define RUNNING 2
#define REFUSED 3
#define FINISHED 4

typedef Port { byte stage, base, memory, waves_ended; bit cut_off };
Port ports[PORTS];
#define port_of(seat) ports[(seat) - FIRST_PORT]
#endif

inline region_reopen(seat)
{
    store(); phase = OPEN; port_owner = seat;
    unless_off(port_looks_at_seal, load(); found = sealed);
    when(found, store(); phase = CLOSED; port_owner = 0);
    file_announce()
}

inline counters_start(position)
{
    store(); head = position; head_tag = 0;
    store(); tail = position;
    store(); freed = position
}

inline region_open()
{
    if
    :: rings_made ->
        unless_off(counters_never_restart, load(); at = head + 2 * SIZE);
        counters_start(at);
        at = 0
    :: else
    fi;
    store(); generation = rings_made; rings_made++
}

inline region_abandon()
{
    load(); limit = freed + SIZE;
    store(); tail = limit; limit = 0;
    store(); phase = ABANDONED; port_owner = 0
}

/* Leaves the end in `at`, and sets `found` if anything was written beyond it. */
inline find_clean_end()
{
    walk_begin(false);
    do :: walk_next(false); when(!found, break) od;
    load(); limit = freed + SIZE;
    for (index : at .. limit - 1) {
        load();
        if
        :: without(any_stamp_spoils_ring) -> found = (found || stamp[place(index)] == LEAD(index))
        :: else -> found = (found || ring_is_stamped(index))
        fi
    };
    index = 0; limit = 0
}

inline region_close()
{
    find_clean_end();
    if
    :: found -> forget(); region_abandon()
    :: else ->
        store(); tail = at; at = 0;
        store(); phase = CLOSED; port_owner = 0
    fi;
    file_announce()
}

/* Sets `won`. A dead port's GPU can publish beyond `tail`, so `head` is moved out of reach. */
inline ring_is_spent()
{
    won = (phase == ABANDONED);
    when(without(retiring_moves_head), won = false);
    when(won, load(); seen = head; seen_tag = head_tag);
    ring_reclaim();
    if
    :: won ->
        won = (seen >= tail && known == seen);
        when(won, until = seen + 1; ring_claim(0))
    :: else -> won = (known >= tail)
    fi
}

inline region_retire()
{
    ring_is_spent();
    if
    :: won ->
        forget();
        store(); phase = FREE;
        store();
        d_step {
            for (each : 0 .. SIZE - 1) {
                stamp[place_in(generation, each)] = 0;
                body[place_in(generation, each)] = 0
            };
            each = 0
        };
        file_announce()
    :: else
    fi
}

#if PORTS
active [PORTS] proctype port()
{
    REGISTERS;

    atomic {
        MORTAL(true);
        {
            await(me == FIRST_PORT || ports[0].stage > RUNNING || is_dead(FIRST_PORT));
            port_of(me).stage = ASKING;
            await(port_of(me).stage != ASKING);
            if
            :: port_of(me).stage == RUNNING ->
                mapped = port_of(me).memory;
                linger();
                await(port_of(me).waves_ended == WAVES && !STAYS_OPEN);
                region_close();
                mapped = 0;
                forget();
                port_of(me).stage = FINISHED
            :: else -> dead = dead | flag(me) /* it leaves, and its seat is recovered like any */
            fi
        } unless { fatal -> client_die() }
    }
}
#endif

inline seal_complete()
{
    load(); when(seal_counted, swap(); sealed = true)
}

#if SEALERS
active proctype sealer()
{
    REGISTERS;

    atomic {
        MORTAL(true);
        {
            swap(); seal_counted = true;
            seal_complete();
            file_announce()
        } unless { fatal -> client_die() }
    }
}
#endif
