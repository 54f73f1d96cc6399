#include "core/inbox.h"

#include "core/bell.h"

static void write_short(const struct emberq_box *box, uint32_t slot, const void *reply,
                        uint64_t stamp)
{
    struct emberq_cell answer = {.head.high = stamp};
    uint32_t size = (uint32_t)stamp;

    emberq_short_copy((char *)answer.chunks, reply, size);
    for (uint32_t i = 0; i < emberq_cell_chunks(size); i++) {
        struct emberq_chunk *chunk = emberq_box_part(box, EMBERQ_PLANE_CHUNKS + i, slot);

        store_relaxed(&chunk->low, answer.chunks[i].low);
        store_relaxed(&chunk->high, answer.chunks[i].high);
    }
    store_relaxed(&emberq_box_part(box, EMBERQ_PLANE_HEADS, slot)->low,
                  emberq_answer_check(&answer));
}

static void answer_slot(const struct region *inbox, uint32_t slot, uint64_t call, const void *reply,
                        uint32_t size)
{
    uint32_t number = (uint32_t)call;
    uint64_t *stamp = &emberq_box_part(&inbox->box, EMBERQ_PLANE_HEADS, slot)->high;

    /* The caller polls these lines. Read first, the stamp's would cross to here twice. */
    emberq_short_own((const char *)stamp);
    if (size > EMBERQ_CELL_BYTES)
        emberq_short_own((const char *)emberq_box_room(&inbox->box, slot));
    if (load_acquire(stamp) >> 32 == number - 1) { /* [answer] */
        if (call & ENVELOPE_FROM_HANDLE && inbox->box.slots == 1 && size <= inbox->box.room)
            emberq_short_copy((char *)inbox_reply(inbox, size), reply, size);
        else if (size <= EMBERQ_CELL_BYTES)
            write_short(&inbox->box, slot, reply, EMBERQ_ANSWER_STAMP(number, size));
        else if (size <= inbox->box.room)
            emberq_short_copy((char *)emberq_box_room(&inbox->box, slot), reply, size);
        STEP(answer_written);
        store_release(stamp, EMBERQ_ANSWER_STAMP(number, size)); /* [answer] */
        STEP(answer_stamped);
    }
    bell_ring(inbox_bell(inbox->shared));
}

/* An envelope is anybody's bytes, so all that it names is checked against the mapped region. */
int inbox_answer(struct file *file, struct envelope envelope, const void *reply, uint32_t size)
{
    uint32_t slot = envelope.address & EMBERQ_ADDRESS_SLOT;
    struct region *region = NULL;
    int error = 0;

    if (envelope_region(envelope) >= EMBERQ_RINGS)
        error = file_visit_region(file, envelope_region(envelope), &region);
    if (region && region->kind == REGION_INBOX && envelope_is_for(envelope, region->state) &&
        slot < region->box.slots)
        answer_slot(region, slot, envelope.number, reply, size);
    file_end_visit(file);
    return error;
}

uint32_t file_inboxes(const struct file *file)
{
    uint32_t count = 0;

    for (uint32_t index = EMBERQ_RINGS; index < file_regions(file); index++) {
        const struct emberq_region *shared = &file->shared->regions[index];

        count += region_phase(load_relaxed(&shared->state)) != EMBERQ_REGION_FREE &&
                 region_is_inbox(file, load_relaxed(&shared->key));
    }
    return count;
}
