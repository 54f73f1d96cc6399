/*
 * Taking messages: from orphans first, then from the rings in turn. Nothing here waits.
 *
 * A consumer reads records before it owns them, and owns them by moving `head`. For a short message
 * that is copied out, that is all: if `head` had not moved, nobody can have overwritten what was
 * read. Anything else is claimed into a hold, which keeps the bytes until they are acknowledged.
 */
#pragma once

#include <errno.h>

#include "core/holder.h"
#include "core/sources.h"

/* Longer messages are claimed first, so that consumers copy side by side and never in vain. */
#define COPY_FIRST_MAX 4096

#define ANY_SIZE SIZE_MAX

struct consumer {
    struct sources sources;
    struct holder holder;
};

/* What is asked for: messages in place, or else copies in `buffer`. */
struct order {
    size_t count;
    size_t capacity;
    size_t exact; /* the one size that will do, or ANY_SIZE */
    emberq_message *messages;
    char *buffer;
    size_t *sizes;         /* may be NULL */
    const uint64_t *until; /* NULL, or a position of the ring to stop at */
    size_t refused;        /* after -EMSGSIZE: the size of the message */
};

void consumer_init(struct consumer *consumer, struct view *view, uint32_t seat);

/*
 * Returns how many messages it took, all from one source. -EAGAIN: none is waiting. -EPIPE: the
 * stream has ended. -EDEADLK: it cannot end while this consumer holds what it does. In place, each
 * message counts against the capacity with its size rounded up to 16.
 */
int consumer_take(struct consumer *consumer, struct order *order);

/* What consumer_take() returns when it has found nothing. */
int consumer_why_none(struct consumer *consumer);

/* The two parts of consumer_take(), for use after sources_refresh(). */
int consumer_take_orphans(struct consumer *consumer, struct order *order);
int consumer_take_from(struct consumer *consumer, const struct region *ring, struct order *order);
