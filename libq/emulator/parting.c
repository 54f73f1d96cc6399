/*
 * A pop that serves some lanes tells the others to call again. If those can get back to the call
 * without meeting the served ones, an AMD compiler may make that path an inner loop, and the served
 * lanes then wait at its exit for messages that may never come.
 *
 * No compiler copies or skips a wave operation, so the two kinds have met once they are in the same
 * ballot, shuffle, sync or barrier, or are active together at one site. A site that the unserved
 * pass alone proves nothing: it may lie on their way back.
 */
#include "emulator/parting.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* A longer wait may be one for the held lanes, in code that has no loop at all. */
#define MAX_SLEEPS 64

#define HANG                                                                                       \
    "lanes that got -EAGAIN called it again while others of their wave were parked with its "      \
    "result. On AMD that hangs: the compiler may make the retry an inner loop, which no lane "     \
    "leaves until all have a message. Write the loop with EMBERQ_FOR_EACH or "                     \
    "EMBERQ_FIFO_FOR_EACH"
#define HANG_AT_LINE "the pop or acquire at line %u: " HANG

/* A fault's text is never freed, so each line's is made once. */
static const char *explain(uint32_t line)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct explanation {
        struct explanation *next;
        uint32_t line;
        char text[sizeof HANG_AT_LINE + 8];
    } * made;
    struct explanation *found;

    pthread_mutex_lock(&lock);
    for (found = made; found && found->line != line;)
        found = found->next;
    if (!found && (found = malloc(sizeof *found))) {
        *found = (struct explanation){.next = made, .line = line};
        snprintf(found->text, sizeof found->text, HANG_AT_LINE, line);
        made = found;
    }
    pthread_mutex_unlock(&lock);
    return found ? found->text : "a pop or acquire: " HANG;
}

void parting_begin(struct parting *parting, uint32_t lane, uint64_t site, uint64_t lanes,
                   uint64_t served)
{
    uint64_t bit = 1UL << lane;

    parting->lanes |= bit;
    parting->unserved = (parting->unserved & ~bit) | (bit & ~served);
    parting->site[lane] = site;
    parting->apart[lane] = served & bit ? lanes & ~served : served;
    parting->sleeps = 0;
}

void parting_meet(struct parting *parting, uint64_t lanes)
{
    for (uint64_t rest = parting->lanes & lanes; rest; rest &= rest - 1) {
        int lane = __builtin_ctzl(rest);

        parting->apart[lane] &= ~lanes;
        if (!parting->apart[lane])
            parting->lanes &= ~(1UL << lane);
    }
}

void parting_forget(struct parting *parting)
{
    parting->lanes = 0;
}

const char *parting_arrive(struct parting *parting, uint32_t lane, uint64_t site)
{
    uint64_t bit = 1UL << lane;

    if (!(parting->lanes & bit) || parting->site[lane] != site)
        return NULL;
    parting->lanes &= ~bit;
    return parting->unserved & bit ? explain((uint32_t)site) : NULL;
}

uint64_t parting_held(struct parting *parting, uint64_t sleepers)
{
    if (!(parting->lanes & sleepers))
        return 0;
    if (++parting->sleeps > MAX_SLEEPS)
        parting_forget(parting);
    return parting->lanes;
}
