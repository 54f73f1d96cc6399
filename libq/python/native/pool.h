/*
 * The handles behind one Queue. A call takes one that no other thread is using, or else opens
 * another, so threads do not wait for each other. A child process just begins with none. Where no
 * more can be opened, as while the daemon is down, threads take turns with the first.
 */
#pragma once

#include "handle.h"

struct pool {
    PyObject ob_base;
    PyObject *name;       /* bytes */
    PyObject *dir;        /* bytes; empty for the usual places, until it has been opened */
    uint64_t id;          /* of the queue; 0 until then */
    uint64_t max_message; /* this and the next are known once there is a handle */
    bool takes_calls;
    struct handle *handles;
    struct request *line;   /* those that wait for a handle */
    struct handle *watched; /* the one behind fileno(), or NULL */
    int fd;                 /* its descriptor */
    size_t count;           /* with those that are being opened */
    int64_t next_try;       /* when to ask the daemon again after it has failed */
    bool is_closed;
};

enum use {
    USE_PUSH,
    USE_TAKE,
    USE_CALL,
    USE_WAIT,  /* for anything else */
    USE_GLANCE /* it never waits, so any handle will do */
};

/*
 * Opens a further handle, and lets the GIL go. Returns the library's result, RAISED, or -ESTALE if
 * the name is now another queue's.
 */
int pool_open(struct pool *pool, emberq_options *options);

/*
 * Claims the best handle for this thread, which may mean opening one. NULL after raising, and for
 * USE_CALL also if every handle has a call in flight.
 */
struct handle *pool_claim(struct pool *pool, enum use use);

/* One more claim on a handle that the caller has kept. NULL after raising. */
struct handle *pool_claim_again(struct pool *pool, struct handle *handle);

/* One through which this thread has acquired a message that is still held, or NULL. */
struct handle *pool_find_held(const struct pool *pool);

/* Closes the idle handles but for a few. */
void pool_trim(struct pool *pool);

/* Hands back what is held, and ends every wait. */
void pool_close(struct pool *pool);

/* Returns RAISED. */
int pool_raise_closed(const struct pool *pool);
