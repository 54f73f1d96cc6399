/*
 * Cells: the short way from a pop port's feeder to its kernels. Beside each tray entry, the feeder
 * writes a cell that describes the message, and holds a copy of it if it is short. A cell validates
 * itself, so a lane can read one before it knows that there is a message, and needs no fence.
 *
 * Cells are in the port's process and not in the queue's file. The entry stays the authority: a
 * lane whose cell does not validate reads that instead.
 *
 * A GPU serves its system-scope loads of one 32-byte sector one after another, a trip for each. So
 * a cell's chunks lie apart, in planes of one chunk for each slot. That also makes each load of a
 * wave contiguous.
 *
 *   heads | first chunks | second chunks | third chunks | the size of the smallest message so far
 */
#ifndef EMBERQ_DETAIL_CELL_H
#define EMBERQ_DETAIL_CELL_H

#include <emberq/detail/platform.h>

#define EMBERQ_CELL_CHUNKS 3U
#define EMBERQ_CELL_BYTES (16 * EMBERQ_CELL_CHUNKS)

#define EMBERQ_PLANE_HEADS 0U
#define EMBERQ_PLANE_CHUNKS 1U
#define EMBERQ_PLANE_SMALLEST (EMBERQ_PLANE_CHUNKS + EMBERQ_CELL_CHUNKS)

/*
 * A cell, gathered. It is written before `committed` rises past its ticket. From then on only the
 * check can change: to its complement, with which the feeder asks for the message back.
 */
struct emberq_cell {
    struct emberq_chunk head; /* the check, stored last and with release; and EMBERQ_ABOUT() */
    struct emberq_chunk chunks[EMBERQ_CELL_CHUNKS]; /* padded with zeros */
};

/* A message whose size or earlier deliveries are over these limits has no cell. */
#define EMBERQ_ABOUT_SIZE_MAX 0xffffffU
#define EMBERQ_ABOUT_EARLIER_MAX 0xffU
#define EMBERQ_ABOUT(size, earlier, offset)                                                        \
    ((emberq_u64)(offset) / 16 << 32 | (emberq_u32)(earlier) << 24 | (size))

EMBERQ_INLINE emberq_u32 emberq_cell_size(const struct emberq_cell *cell)
{
    return (emberq_u32)cell->head.high & EMBERQ_ABOUT_SIZE_MAX;
}

/* How many of the chunks are in use. */
EMBERQ_INLINE emberq_u32 emberq_cell_chunks(emberq_u32 size)
{
    return size > EMBERQ_CELL_BYTES ? 0 : (size + 15) / 16;
}

/* nvcc would make it a product of two 64-bit numbers, and add the zeros of their high halves. */
EMBERQ_INLINE emberq_u64 emberq_wide_product(emberq_u32 one, emberq_u32 other)
{
#ifdef __CUDA_ARCH__
    emberq_u64 product;

    asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(one), "r"(other));
    return product;
#else
    return (emberq_u64)one * other;
#endif
}

/*
 * One to one in both arguments, so one wrong word always shows. It works on halves, which suits a
 * GPU. Each half reaches the other through a product, or the signs of two floats could cancel.
 */
EMBERQ_INLINE emberq_u64 emberq_cell_mix(emberq_u64 check, emberq_u64 word)
{
    emberq_u64 low = emberq_wide_product((emberq_u32)(check ^ word), 0x9e3779b1U);
    emberq_u64 high = emberq_wide_product((emberq_u32)((check ^ word ^ low) >> 32), 0xd1342543U);

    return high << 32 | (emberq_u32)(low ^ high >> 32);
}

/* What the check is when the cell is whole and belongs to `ticket`. */
EMBERQ_INLINE emberq_u64 emberq_cell_check(const struct emberq_cell *cell, emberq_u64 ticket)
{
    emberq_u32 chunks = emberq_cell_chunks(emberq_cell_size(cell));
    emberq_u64 check = 0xde82ef957f4a7c15UL;

    if (EMBERQ_GUARD(check_names_ticket))
        check = emberq_cell_mix(check, ticket);
    if (EMBERQ_GUARD(check_covers_about))
        check = emberq_cell_mix(check, cell->head.high);
    EMBERQ_UNROLL
    for (emberq_u32 i = 0; i < EMBERQ_CELL_CHUNKS; i++)
        if (i < chunks && EMBERQ_GUARD(check_covers_payload))
            check =
                emberq_cell_mix(emberq_cell_mix(check, cell->chunks[i].low), cell->chunks[i].high);
    return check;
}

#endif
