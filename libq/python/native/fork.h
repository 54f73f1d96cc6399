/*
 * A forked child has none of a queue's memory, but it has its parent's views of that. So it gets a
 * copy of what they show, at the same address.
 */
#pragma once

void fork_watch(void);

/* Says that this thread's next fork is Python's, and so is made with the GIL. */
void fork_expect(void);
