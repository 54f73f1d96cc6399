#include "core/inbox.h"

#include "core/bell.h"

struct envelope envelope_read(const void *request, size_t size)
{
    const struct envelope *words = request;

    if (size < sizeof *words)
        return (struct envelope){0};
    return (struct envelope){load_relaxed(&words->address), load_relaxed(&words->number)};
}

static uint32_t region_of(struct envelope envelope)
{
    return envelope.address >> 24 & (EMBERQ_REGIONS - 1);
}

static bool is_addressed(uint64_t state, struct envelope envelope)
{
    return region_phase(state) == EMBERQ_REGION_OPEN &&
           region_generation(state) == envelope.address >> 32;
}

bool envelope_has_caller(const struct file *file, struct envelope envelope)
{
    const struct emberq_region *shared = &file->shared->regions[region_of(envelope)];

    return is_addressed(load_acquire(&shared->state), envelope); /* [region] */
}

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

static void answer_slot(const struct region *inbox, uint32_t slot, uint32_t number,
                        const void *reply, uint32_t size)
{
    uint64_t *stamp = &emberq_box_part(&inbox->box, EMBERQ_PLANE_HEADS, slot)->high;

    if (load_acquire(stamp) >> 32 == number - 1) { /* [answer] */
        if (size <= EMBERQ_CELL_BYTES)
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

    if (region_of(envelope) >= EMBERQ_RINGS)
        error = file_visit_region(file, region_of(envelope), &region);
    if (region && region->kind == REGION_INBOX && is_addressed(region->state, envelope) &&
        slot < region->box.slots)
        answer_slot(region, slot, (uint32_t)envelope.number, reply, size);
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
