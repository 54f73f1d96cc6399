#include "core/outbox.h"

#include "core/inbox.h"

int outbox_forward(struct file *file, const struct filler *filler, uint32_t slot)
{
    const struct emberq_box *outbox = &filler->outbox;
    const struct block *block = &filler->blocks[slot];
    struct envelope envelope = envelope_read(filler->tray->arena + block->offset, block->size);
    struct emberq_chunk head = *emberq_box_part(outbox, EMBERQ_PLANE_HEADS, slot);
    struct emberq_chunk chunks[EMBERQ_CELL_CHUNKS];

    if (head.low != block->ticket || head.high > outbox->room)
        return inbox_answer(file, envelope, NULL, EMBERQ_NO_REPLY);
    if (head.high > EMBERQ_CELL_BYTES)
        return inbox_answer(file, envelope, emberq_box_room(outbox, slot), head.high);
    for (uint32_t i = 0; i < emberq_cell_chunks(head.high); i++)
        chunks[i] = *emberq_box_part(outbox, EMBERQ_PLANE_CHUNKS + i, slot);
    return inbox_answer(file, envelope, chunks, head.high);
}
