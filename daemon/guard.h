/* Surviving a queue file that a client has cut short under the daemon's mapping. */
#pragma once

/*
 * Returns what `action` does, or -EFAULT if it met a SIGBUS. It is left wherever it was, so it must
 * not touch shared memory while it has anything that only it would free.
 */
int guard_run(int (*action)(void *context), void *context);
