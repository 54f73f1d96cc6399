/*
 * Cells: the short way from a pop port's feeder to its kernels. Beside each tray entry, the feeder
 * writes a cell that describes the message, and holds it too if it is short. A cell validates
 * itself, so a lane can read one before it knows that there is a message, and needs no fence.
 *
 * Cells are in the port's process and not in the queue's file. Ticket t has cell t % slots. The
 * entry stays the authority: a lane whose cell does not validate reads that instead.
 */
#ifndef EMBERQ_DETAIL_CELL_H
#define EMBERQ_DETAIL_CELL_H

#include <emberq/detail/platform.h>

#define EMBERQ_CELL_CHUNKS 3U
#define EMBERQ_CELL_BYTES (16 * EMBERQ_CELL_CHUNKS)

/*
 * It is written before `committed` rises past its ticket. From then until the message is settled,
 * only `check` can change: to its complement, with which the feeder asks for the message back.
 */
struct emberq_cell {
    emberq_u64 check; /* stored last, with release */
    emberq_u64 about; /* earlier deliveries << 32 | size */

    /* The payload, padded with zeros to 16. Of a longer message, {its offset in the arena, 0}. */
    struct emberq_chunk chunks[EMBERQ_CELL_CHUNKS];
};

EMBERQ_STATIC_ASSERT(sizeof(struct emberq_cell) == 64);

/* How many of the chunks mean something. */
EMBERQ_INLINE emberq_u32 emberq_cell_chunks(emberq_u32 size)
{
    return size > EMBERQ_CELL_BYTES ? 1 : (size + 15) / 16;
}

/*
 * One to one in both arguments, so one wrong word always shows. It works on halves, which suits a
 * GPU. Each half reaches the other through a product, or the signs of two floats could cancel.
 */
EMBERQ_INLINE emberq_u64 emberq_cell_mix(emberq_u64 check, emberq_u64 word)
{
    emberq_u64 low = (emberq_u64)(emberq_u32)(check ^ word) * 0x9e3779b1U;
    emberq_u64 high = (emberq_u64)(emberq_u32)((check ^ word ^ low) >> 32) * 0xd1342543U;

    return high << 32 | (emberq_u32)(low ^ high >> 32);
}

/* What `check` is when the cell is whole and belongs to `ticket`. */
EMBERQ_INLINE emberq_u64 emberq_cell_check(const struct emberq_cell *cell, emberq_u64 ticket)
{
    emberq_u32 chunks = emberq_cell_chunks((emberq_u32)cell->about);
    emberq_u64 check = emberq_cell_mix(emberq_cell_mix(0xde82ef957f4a7c15UL, ticket), cell->about);

    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        if (i < chunks)
            check =
                emberq_cell_mix(emberq_cell_mix(check, cell->chunks[i].low), cell->chunks[i].high);
    return check;
}

#endif
