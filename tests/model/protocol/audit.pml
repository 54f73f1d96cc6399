/* The processes that have no seat, and the checks for when nothing can move any more. */
#if STORE_BUFFER
#define is_buffering(seat) ((seat) < SEATS && buffered[(seat) % SEATS])

active proctype memory()
{
    do
    :: d_step { is_buffering(1) -> buffer_drain(1) }
    :: d_step { is_buffering(2) -> buffer_drain(2) }
    :: d_step { is_buffering(3) -> buffer_drain(3 % SEATS) }
    :: d_step { is_buffering(4) -> buffer_drain(4 % SEATS) }
    od
}
#endif

#if SURVEY
/* One look is enough, since it changes nothing and can come at any time. */
active proctype surveyor()
{
    REGISTERS;

    atomic { stream_has_ended() }
}
#endif

/* A message that is still whole in the ring is not lost, but stuck. */
#define is_stuck(id) \
    (id >= head && is_stamped_in(generation, id) && body[place_in(generation, id)] == MESSAGE(id))
#define daemon_is_stuck (dead & ~recovered)

inline audit_messages()
{
    require(!daemon_is_stuck && !work_is_waiting, WEDGED);
    for (each : 0 .. POSITIONS - 1) { require(!is_outstanding(each) || is_stuck(each), LOST) };
    for (each : 0 .. POSITIONS - 1) { require(!is_outstanding(each), WEDGED) }
}

inline audit_ring()
{
#if STAYS_OPEN
    require(ports[0].waves_ended == WAVES && freed == head, WEDGED);
#elif PORTS
    for (each : 0 .. PORTS - 1) {
        require(ports[each].stage > RUNNING || is_dead(FIRST_PORT + each), WEDGED)
    };
#if RETIRES
    require(phase == FREE, LEAKED);
#else
    require(phase != OPEN && freed >= tail, WEDGED);
#endif
#else
    require(head == tail && (sealed || tail == MESSAGES), WEDGED);
#endif
    for (each : 1 .. SEATS - 1) { require(!pushing[each], LEAKED) }
}

inline audit_holdings()
{
#if HOLDS
    for (each : 1 .. HOLDS) {
        require(!hold_claim[each] && !is_dead(who(hold_owner[each])), LEAKED)
    };
#endif
#if TRAYS
    for (each : 0 .. ENTRIES - 1) { require(entry_owner[each] == NONE, LEAKED) };
#endif
    skip
}

active proctype auditor()
{
    REGISTERS;

#if FEED
    await(pop_waves_ended == WAVES);
#endif
#if HEIR
    atomic { timeout -> heir_may_start = true };
#endif
    atomic {
        timeout;
        d_step { audit_messages(); audit_ring(); audit_holdings(); each = 0 };
#if SURVEY
        stream_has_ended();
        require(ended || !seal_counted && SEALERS, WEDGED)
#endif
    }
}
