/*
 * What has become of each message, against which the promises are checked. The protocol never
 * reads it. A message is known by the position that it was pushed at.
 */
#define UNBORN 0
#define OWED 1     /* published while its process lived */
#define OPTIONAL 2 /* published by a GPU that had outlived its process */
#define DONE 3
#define HELD_BY(seat) (4 + (seat))

#define MESSAGE(position) ((position) + 1) /* its bytes, which are never 0 */

byte fate[POSITIONS];
short came_back; /* flags of the messages whose delivery count must have risen */
bit ended;       /* the queue's own latch */
#if PORTS
byte follows[POSITIONS]; /* the message that the same wave pushed before, or 0 */
#endif

#define is_outstanding(id) (fate[id] == OWED || fate[id] > DONE)

inline ledger_publish(first, number, kind)
{
    require(!ended || kind == OPTIONAL, PREMATURE);
    d_step { for (each : first .. first + number - 1) { fate[each] = kind }; each = 0 }
}

inline ledger_deliver(id, intact, earlier)
{
    require(id < POSITIONS && fate[id] != UNBORN, PHANTOM);
    require(fate[id] < DONE, DUPLICATE);
    require(intact, TORN);
    require(earlier || !(came_back & flag(id)), MISCOUNTED);
#if PORTS && !HOLDS
    require(!follows[id] || fate[follows[id] - 1] >= DONE, REORDERED);
#endif
    fate[id] = HELD_BY(me)
}

inline ledger_acknowledge(id)
{
    fate[id] = DONE;
    came_back = came_back & ~flag(id)
}

inline ledger_return(id)
{
    fate[id] = OWED;
    came_back = came_back | flag(id)
}

inline ledger_bereave()
{
    d_step {
        for (each : 0 .. POSITIONS - 1) { when(fate[each] == HELD_BY(me), ledger_return(each)) };
        each = 0
    }
}

inline ledger_end()
{
    skip;
    d_step {
        for (each : 0 .. POSITIONS - 1) { require(!is_outstanding(each), PREMATURE) };
        ended = true
    }
}
