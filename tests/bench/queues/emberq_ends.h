/* What emberq's contenders share: a queue in a private daemon, and a worker's handle on it. */
#pragma once

#include "bench/trial/loops.h"
#include "bench/trial/private.h"

static int64_t timeout;

static void *create(unsigned lane)
{
    static char names[][8] = {"there", "back"};

    timeout = settings.wait == WAIT_BLOCK ? EMBERQ_FOREVER : 0;
    private_create(names[lane], settings.ring);
    if (lane == 0)
        private_crowd(names[lane]);
    return names[lane];
}

static void *attach(void *name, bool sending)
{
    return private_open(name, sending ? EMBERQ_PUSH : EMBERQ_POP);
}

HOT bool succeeded(int result)
{
    return result != -EAGAIN && checked(result) >= 0;
}
