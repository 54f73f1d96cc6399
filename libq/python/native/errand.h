/*
 * A long wait of the main thread, made by another so that signal handlers still get their turns.
 *
 * Waiting in slices would be simpler. But a large push gets past a stream of small ones only by
 * keeping them out until there is room for it, and each new slice would let them in again.
 */
#pragma once

#include "call.h"

/*
 * One attempt on the call's handle, which the caller has claimed. Returns its count, RAISED, or
 * -EINTR for any failure, whose sentence is another thread's; the next attempt will meet it again.
 */
int errand_run(struct call *call, int64_t timeout_ns);

/* Before any wait: a handler's could be for messages behind an errand's reservation. */
void errand_give_way(void);
