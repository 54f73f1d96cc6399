/* emberq queues in a daemon of the trial's own, which ends with it. */
#pragma once

#include <emberq/emberq.h>

#include "bench/trial/trial.h"

/* Starts the daemon if need be, and creates a queue. */
void private_create(const char *name, uint64_t ring_size);
void private_create_calls(const char *name, uint64_t ring_size);

/* Adds the settings' idle queues to the daemon, and idle handles to the named queue. */
void private_crowd(const char *name);

emberq *private_open(const char *name, uint32_t role);

/* Passes on a libemberq result that is no error, and fails with the library's sentence on one. */
static inline int checked(int result)
{
    if (result < 0)
        fail("libemberq: %s", emberq_error());
    return result;
}

/* The same for a call that asks for memory, which a small machine may not have. */
static inline void granted(int result)
{
    if (result == -EDQUOT || result == -ENOSPC)
        skip("%s", emberq_error());
    checked(result);
}
