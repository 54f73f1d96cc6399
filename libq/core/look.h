/* A reader's look: one pass over records that it does not own yet, to copy or describe them. */
#pragma once

#include <emberq/emberq.h>

#include "core/ring.h"

#define ANY_SIZE SIZE_MAX

/* What is asked for: messages in place, copies in `buffer`, or with neither, just their removal. */
struct want {
    size_t count;
    size_t capacity;
    size_t exact; /* the one size that will do, or ANY_SIZE */
    emberq_message *messages;
    char *buffer;
    size_t *sizes;         /* may be NULL */
    const uint64_t *until; /* NULL, or a position of the ring to stop at */
    size_t refused;        /* after -EMSGSIZE: the size of the message */
};

static inline bool want_accepts(const struct want *want, size_t size, size_t filled)
{
    return size <= want->capacity - filled && (want->exact == ANY_SIZE || size == want->exact);
}

/* A pass over some of a ring's records. */
struct look {
    const struct ring *ring;
    uint64_t end; /* where it starts; afterwards, how far it came */
    uint64_t limit;
    size_t longest; /* it ends before a longer message */
    bool copies;
    bool strides;        /* where it can; see look_in_strides() */
    emberq_message form; /* what messages in place have in common */
    struct record last;  /* what it ended at */
    enum record_kind kind;
};

/* Any look, a record at a time. It copies, or describes in `messages` if there are any. */
ALWAYS_INLINE int look_step_by_step(struct look *look, const struct want *want, bool copies)
{
    const struct ring ring = *look->ring;
    const struct want wanted = *want;
    const uint64_t limit = look->limit;
    const size_t longest = look->longest;
    enum record_kind kind = RECORD_MISSING;
    struct record record = {0};
    uint64_t position = look->end;
    size_t filled = 0;
    size_t count = 0;

    for (; count < wanted.count && position_before(position, limit); count++) {
        const char *payload = ring_payload(&ring, position);

        kind = ring_read(&ring, position, &record);
        if (kind != RECORD_MESSAGE || !want_accepts(&wanted, record.size, filled) ||
            record.size > longest)
            break;

        size_t size = record.size;

        if (copies)
            emberq_short_copy(wanted.buffer + filled, payload, size);
        if (copies && wanted.sizes)
            wanted.sizes[count] = size;
        if (!copies && wanted.messages)
            wanted.messages[count] = (emberq_message){payload, size, look->form.deliveries,
                                                      look->form.private_region, position};
        filled += !copies && wanted.messages ? EMBERQ_ALIGN16(size) : size;
        position += position_span(size);
    }
    look->end = position;
    look->last = record;
    look->kind = kind;
    return (int)count;
}

int look_copy(struct look *look, const struct want *want);

/*
 * For batches of records, and of messages in place. It bets on each span, so that no load has to
 * wait for the header before it. 0: it does not apply or has found nothing, and does not say why.
 */
int look_in_strides(struct look *look, const struct want *want);

/* Fills what is wanted, and returns the count. */
ALWAYS_INLINE int look_fill(struct look *look, struct want *want)
{
    int count = look->strides && want->count > 1 ? look_in_strides(look, want) : 0;

    if (!count)
        count = look->copies ? look_copy(look, want) : look_step_by_step(look, want, false);
    want->refused = look->last.size;
    return count;
}
