/*
 * Steps, deaths and switches.
 *
 * A process is one atomic sequence that gives way only at load(), store() and swap(). Each of
 * those stands before one access to shared memory, and is where the process can be overtaken,
 * paused or killed. Code in between is private, or belongs to the ledger.
 */
c_decl {
    \#include <stdlib.h>
    \#include <string.h>
    static int guard_is_off(const char *name)
    {
        static const char *off;

        if (!off)
            off = getenv("WITHOUT") ? getenv("WITHOUT") : "";
        return *off && strcmp(off, name) == 0;
    }
}

/* The environment takes a guard out, so that one verifier serves all of a model's switches. */
#define without(guard) c_expr { (guard_is_off)(#guard) } /* Spin refuses a plain call */

/* Always false. They put the kind of error into the verifier's report. */
hidden byte LOST, TORN, PHANTOM, DUPLICATE, REORDERED, MISCOUNTED, PREMATURE, WEDGED, LEAKED;
hidden byte MISREPORTED;
#define require(condition, kind) assert(kind || (condition))

hidden byte each; /* for loops inside a d_step */

#define flag(index) (1 << (index))
#define min(a, b) ((a) < (b) -> (a) : (b))
#define when(condition, action) if :: condition -> action :: else fi
#define unless_off(guard, action) if :: without(guard) :: else -> action fi

/* Stands for polling, which would hide a wedge behind endless retries. */
#define await(condition) (condition)

chan clock[3] = [0] of { bit }; /* to the immortal, to the mortal, and to nobody */
byte deaths_left = DEATHS;
byte dead; /* flags of the seats whose locks have dropped */

#define is_dead(seat) ((dead & flag(seat)) != 0)
#define load() clock[mortal] ? fatal

#if STORE_BUFFER
byte buffered[SEATS]; /* a store that only its own seat sees so far; buffer_drain() says which */
#define fence() when(me < SEATS, buffer_drain(me))
#define store() load(); fence()
#else
#define fence() skip
#define store() load()
#endif
#define swap() store()
#define linger() when(mortal, load()) /* no access, only a chance to die before a long wait */

/*
 * Private variables. All have the same ones, so that they can share code, and zero them after use,
 * so that states which differ only in leftovers are one.
 */
#define REGISTERS \
    bit mortal, fatal, won, found, spoilt; \
    byte seen, seen_tag, at, until, limit, count, word, index, low, known, version, mapped

inline forget()
{
    skip;
    d_step {
        won = 0; found = 0; spoilt = 0; seen = 0; seen_tag = 0; at = 0; until = 0; limit = 0;
        count = 0; word = 0; index = 0; low = 0; known = 0; version = 0
    }
}

inline choose_count()
{
    if
    :: count = 1
#if BATCH > 1
    :: count = BATCH
#endif
    fi
}

inline die()
{
    fatal = false;
    deaths_left--;
    fence();
    mapped = 0;
    forget()
}

inline client_die()
{
    die();
    dead = dead | flag(me);
    ledger_bereave()
}
