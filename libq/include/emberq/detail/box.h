/*
 * Boxes: where replies lie, on their way to a caller or from a serving kernel. Not an interface.
 *
 * A box has slots, and each is lent to one request at a time. A slot is a head, three chunks for a
 * short reply, and room for a longer one. As with cells, the heads and chunks lie in planes.
 *
 *   heads | first chunks | second chunks | third chunks | rooms
 *
 * A caller's box is its inbox, a region of the queue's file. A head there is a check and a stamp,
 * so that one poll brings a short reply whole. A pop port's box is its outbox, behind its cells. A
 * head there is the request's ticket and the reply's size, and the ticket's mark publishes it.
 */
#ifndef EMBERQ_DETAIL_BOX_H
#define EMBERQ_DETAIL_BOX_H

#include <emberq/detail/cell.h>
#include <emberq/detail/layout.h>

struct emberq_box {
    struct emberq_chunk *chunks;
    emberq_u32 slots; /* both are powers of two */
    emberq_u32 room;
};

#define EMBERQ_BOX_PLANES (EMBERQ_PLANE_CHUNKS + EMBERQ_CELL_CHUNKS)
#define EMBERQ_BOX_BYTES(slots, room) ((emberq_u64)(slots) * (16UL * EMBERQ_BOX_PLANES + (room)))

/* How many chunks behind the first of a pop port's cells its outbox begins. */
#define EMBERQ_OUTBOX_AT(slots) ((emberq_u64)(slots)*EMBERQ_PLANE_SMALLEST + 8)

EMBERQ_INLINE struct emberq_chunk *emberq_box_part(const struct emberq_box *box, emberq_u32 plane,
                                                   emberq_u32 slot)
{
    return box->chunks + (plane * box->slots + slot);
}

EMBERQ_INLINE unsigned char *emberq_box_room(const struct emberq_box *box, emberq_u32 slot)
{
    return (unsigned char *)emberq_box_part(box, EMBERQ_BOX_PLANES, 0) +
           (emberq_u64)slot * box->room;
}

/*
 * Every request begins with an envelope, one chunk that its server never sees. The low word is an
 * address. The high word has the call's number in its low half, which counts a slot's calls from 1.
 */
#define EMBERQ_ENVELOPE_BYTES 16U
#define EMBERQ_ADDRESS_SLOT 0xffffffUL
#define EMBERQ_ADDRESS(generation, region, slot)                                                   \
    ((emberq_u64)(generation) << 32 | (emberq_u64)(region) << 24 | (slot))

/* An inbox's head has this as its high word, stored last. A reply over `room` has only this. */
#define EMBERQ_ANSWER_STAMP(number, size) ((emberq_u64)(number) << 32 | (emberq_u32)(size))
#define EMBERQ_NO_REPLY 0xffffffffU /* as a size: the request has left the queue without one */

/* The head's low word, for a reply that is in the chunks. */
EMBERQ_INLINE emberq_u64 emberq_answer_check(const struct emberq_cell *answer)
{
    return emberq_cell_check(answer, 0);
}

#endif
