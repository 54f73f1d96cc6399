/*
 * Inboxes: the regions of a call queue's file in which callers wait for their answers. One has a
 * tray's place in the table and a tray's life, and is retired as soon as its owner has gone.
 *
 * A slot is lent to one request until that is answered. Only the request's holder writes there, and
 * it has one living holder at a time. So an answer takes no lock and leaves nothing to recover: if
 * a server dies before the stamp, the next writes over its bytes, and if after, the next finds the
 * stamp and writes nothing. <emberq/detail/box.h> has the words.
 */
#pragma once

#include "core/file.h"

/* Beside the number: the caller reads its stamp first, so a short reply needs no check. */
#define ENVELOPE_FROM_HANDLE (UINT64_C(1) << 32)

struct envelope {
    uint64_t address;
    uint64_t number;
};

/* A late ring can reach the entry's next tray, so the bell lies in its `load`, a mere hint. */
static inline uint32_t *inbox_bell(struct emberq_region *shared)
{
    return (uint32_t *)&shared->load;
}

static inline uint64_t inbox_address(const struct region *inbox)
{
    return EMBERQ_ADDRESS(region_generation(inbox->state), inbox->index, 0);
}

/* The envelope of a request in the file. One that is too short for it is from nobody. */
static inline struct envelope envelope_read(const void *request, size_t size)
{
    const struct envelope *words = request;

    if (size < sizeof *words)
        return (struct envelope){0};
    return (struct envelope){load_relaxed(&words->address), load_relaxed(&words->number)};
}

static inline uint32_t envelope_region(struct envelope envelope)
{
    return envelope.address >> 24 & (EMBERQ_REGIONS - 1);
}

/* Given the state of that region. */
static inline bool envelope_is_for(struct envelope envelope, uint64_t state)
{
    return region_phase(state) == EMBERQ_REGION_OPEN &&
           region_generation(state) == envelope.address >> 32;
}

/* Whether the inbox that it names is open. Once it is not, it never is again. */
static inline bool envelope_has_caller(const struct file *file, struct envelope envelope)
{
    const struct emberq_region *shared = &file->shared->regions[envelope_region(envelope)];

    return envelope_is_for(envelope, load_acquire(&shared->state)); /* [region] */
}

/* Asks for the first cache lines of a handle's inbox, so that a quick answer finds them here. */
static inline void inbox_expect(const struct file *file, struct envelope envelope)
{
    const struct region *inbox = file->regions[envelope_region(envelope)];

    if (inbox && envelope.number & ENVELOPE_FROM_HANDLE) {
        emberq_short_own(inbox->data);
        emberq_short_own(inbox->data + CACHE_LINE);
    }
}

/*
 * For the request's holder. It writes nothing if the caller has gone or has its answer. `size` may
 * be EMBERQ_NO_REPLY. Returns 0, or why the inbox cannot be mapped.
 */
int inbox_answer(struct file *file, struct envelope envelope, const void *reply, uint32_t size);

/* For the owner of an inbox of one slot: whether that call has its answer, and of what size. */
ALWAYS_INLINE bool inbox_has_answer(const struct region *inbox, uint32_t number, uint32_t *size)
{
    uint64_t stamp = load_acquire(&inbox->box.chunks->high); /* [answer] */

    *size = (uint32_t)stamp;
    return stamp >> 32 == number;
}

/* Where a reply of that size then lies. */
static inline const char *inbox_reply(const struct region *inbox, uint32_t size)
{
    return size <= EMBERQ_CELL_BYTES
               ? (const char *)emberq_box_part(&inbox->box, EMBERQ_PLANE_CHUNKS, 0)
               : (const char *)emberq_box_room(&inbox->box, 0);
}

/* How many there are that have not been retired. */
uint32_t file_inboxes(const struct file *file);
