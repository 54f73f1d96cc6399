/*
 * Chores: giving back gigabytes takes the kernel seconds, so a thread does it while the daemon
 * serves on. Each has a thread of its own, since libuv's pool stays for good, and aborts the
 * process if it cannot start.
 */
#pragma once

#include <stdbool.h>

#include "quota.h"

struct chore {
    void (*work)(const struct chore *chore); /* may be NULL; touches nothing that the loop does */
    void (*then)(void *context);             /* may be NULL; runs on the loop again */
    void *context;
    int fd;               /* closed after the work, or -1 */
    uint64_t length;      /* the bytes that it deals with */
    struct charge charge; /* given back at the end */
};

/* One that is short, or can have no thread, is over by the time this returns, `then` included. */
void chore_start(struct chore chore);

/* Closes what may be the last reference to a deleted file, and takes its charge over until then. */
void chore_close(int fd, struct charge *charge);

/* A thread that has done its chore calls `wake`. While that is NULL, no chore gets a thread. */
void chores_report_to(void (*wake)(void *context), void *context);

/* For the loop, once it has been woken. */
void chores_finish(void);

bool chores_are_pending(void);

/* Waits until the work of all is done. They are still to be finished. */
void chores_await(void);
