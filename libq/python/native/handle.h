/*
 * One of libemberq's handles, which are for one thread at a time.
 *
 * Whoever needs it to last has a claim on it: a call, a lease, a reservation or a request. It is
 * the first claimant's thread's until the last claim goes, and other threads look for another. But
 * any thread may settle a lease, even while the owner waits in the handle, so each use also takes
 * its lock.
 *
 * That lock is taken only with the GIL, and given back without needing it. So a thread can wait for
 * it with the GIL held, in a finalizer too, and the one that it interrupts cannot get in again
 * first.
 */
#pragma once

#include "native.h"

#include <semaphore.h>

struct handle {
    emberq *queue;  /* NULL once a fork or the exit has taken it */
    sem_t lock;     /* an errand gives back what another thread has taken */
    uint64_t owner; /* while there are claims */
    size_t claims;
    size_t pins;     /* how many use its memory without the lock */
    bool is_retired; /* its pool has let go, so it ends with its last claim */
    struct lease *leases;
    struct lease *moving; /* that keep() is moving to a tray, or whose long reply is going out */
    struct reservation *reservation;
    bool is_calling; /* a request has its inbox, and the place for a reply */
    char *reply;
    Py_ssize_t reply_room;
    struct handle *next_in_pool;
    struct handle *next, **link; /* among all */
};

extern struct handle *all_handles;

#define NOBODY 0

/* A number that no other thread has had. */
uint64_t this_thread(void);

/* Takes `queue` over. NULL: out of memory. */
struct handle *handle_new(emberq *queue);

/* Ask again after any Python has run, or the GIL has been let go. */
bool handle_is_open(struct handle *handle);

/* A move asks the daemon and copies, and no interrupt ends it. So those who can, stay away. */
bool handle_is_moving(struct handle *handle);

#define MOVE_NAP_NS 50000

void handle_claim(struct handle *handle);
void handle_unclaim(struct handle *handle);
void handle_retire(struct handle *handle);

/* The handle must be open. This ends the wait of whoever is in it. */
emberq *handle_lock(struct handle *handle);
void handle_unlock(struct handle *handle);

int handle_settle(struct handle *handle, const emberq_message *messages, size_t count, int verdict);

/* A held message as bytes. It may let the GIL go. */
PyObject *handle_copy(struct handle *handle, const emberq_message *message);

/* Runs signal handlers. False after raising, also in the child if one has forked. */
bool heed_signals(void);

/* For a call that finds itself in a child. Returns RAISED. */
int raise_inherited(void);

/* For the child of a fork: the first before anything else runs, and the second with the GIL. */
void handles_note_fork(void);
void handles_close_inherited(void);

/* So that the process does not count as dead. One whose memory is in use has to stay open. */
void handles_close_at_exit(void);
