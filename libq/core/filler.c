#include "core/filler.h"

#include <stdlib.h>

#include "core/cells.h"
#include "core/step.h"

struct filler *filler_new(const struct tray *tray)
{
    uint32_t slots = tray->slots;
    struct filler *filler = calloc(1, sizeof *filler + (slots + 1) * sizeof(struct block));

    if (!filler)
        return NULL;
    filler->tray = tray;
    filler->next_ticket = slots;
    filler->smallest = UINT64_MAX;
    filler->slots = slots;
    filler->cursor = slots;

    /* The sentinel ends where the arena begins, and begins where it ends. */
    filler->blocks[slots] = (struct block){.offset = tray->size, .previous = slots, .next = slots};
    return filler;
}

bool filler_add_cells(struct filler *filler, uint32_t room)
{
    /* So that the feeder meets no page fault. Registering does that for the tray and the cells. */
    memset(filler->blocks, 0, filler->slots * sizeof *filler->blocks);
    filler->cells = cells_new(filler->slots, room);
    if (filler->cells && room)
        filler->outbox = (struct emberq_box){filler->cells + EMBERQ_OUTBOX_AT(filler->slots),
                                             filler->slots, room};
    return filler->cells;
}

static uint64_t end_of(const struct filler *filler, uint32_t slot)
{
    const struct block *block = &filler->blocks[slot];

    return slot == filler->slots ? 0 : block->offset + EMBERQ_ALIGN16(block->size);
}

uint64_t filler_gap(const struct filler *filler)
{
    return filler->blocks[filler->blocks[filler->cursor].next].offset -
           end_of(filler, filler->cursor);
}

int64_t filler_find_gap(struct filler *filler, uint64_t size)
{
    for (uint32_t tried = 0; tried <= filler->used; tried++, filler->walked++) {
        uint64_t gap = filler_gap(filler);

        if (gap >= EMBERQ_ALIGN16(size))
            return (int64_t)gap;
        filler->cursor = filler->blocks[filler->cursor].next;
    }
    return -1;
}

static void note_size(struct filler *filler, uint64_t size)
{
    if (unlikely(size > filler->largest)) {
        filler->largest = size;
        store_relaxed(&filler->tray->shared->largest, size);
    }
    if (unlikely(size < filler->smallest && filler->cells)) {
        filler->smallest = size;
        cells_note_smallest(filler->cells, filler->slots, size);
    }
}

ALWAYS_INLINE void entry_write(struct emberq_entry *entry, struct block block, uint64_t owner,
                               uint32_t hidden)
{
    /* With the last ticket still in it, an owned entry would look committed to recovery. */
    if (GUARD(ticket_is_cleared_first))
        store_relaxed(&entry->ticket, 0);
    store_release(&entry->owner, owner); /* [owner] */
    STEP(entry_begun);
    store_relaxed(&entry->offset, block.offset + hidden);
    store_relaxed(&entry->size, block.size - hidden);
    store_release(&entry->ticket, block.ticket); /* [entry] */
    STEP(entry_staged);
}

/*
 * Stages the leading messages that fit the gap at the cursor, each under the next ticket whose slot
 * is free. Most of a feeder's time is spent here, so it works on copies of the tray's fields.
 */
static size_t fill_gap(struct filler *filler, emberq_message *messages, size_t count,
                       uint64_t owner)
{
    const uint32_t mask = filler->slots - 1;
    const uint32_t region =
        message_form(filler->tray->index, owner_serial(owner), 0).private_region;
    const uint32_t hidden = filler->tray->hidden;
    struct emberq_entry *entries = filler->tray->entries;
    char *arena = filler->tray->arena;
    struct block block = {
        .offset = end_of(filler, filler->cursor),
        .ticket = filler->next_ticket,
        .earlier = owner_earlier(owner),
        .previous = filler->cursor,
        .next = filler->blocks[filler->cursor].next,
    };
    const uint64_t end = filler->blocks[block.next].offset;
    size_t done = 0;

    for (; done < count && EMBERQ_ALIGN16(messages[done].size) <= end - block.offset; done++) {
        const char *from = messages[done].data;
        char *payload = arena + block.offset;

        block.size = messages[done].size;
        while (filler->blocks[block.ticket & mask].ticket)
            block.ticket++;

        uint32_t slot = block.ticket & mask;

        note_size(filler, block.size - hidden);
        if (from != payload)
            emberq_short_copy(payload, from, block.size);
        entry_write(&entries[slot], block, owner, hidden);
        messages[done].data = payload;
        messages[done].private_region = region;
        messages[done].private_position = block.ticket;
        filler->blocks[block.previous].next = slot;
        filler->blocks[slot] = block;
        block.offset += EMBERQ_ALIGN16(block.size);
        block.ticket++;
        block.previous = slot;
    }
    filler->blocks[block.next].previous = filler->cursor = block.previous;
    filler->next_ticket = block.ticket;
    filler->used += done;
    return done;
}

/* Makes the bytes of a message that is in this tray the start of the gap at the cursor. */
static bool release_bytes(struct filler *filler, emberq_message *message)
{
    /* An overwritten entry can name a slot that is not in the list. */
    if (!filler_has(filler, message->private_position))
        return false;
    filler->cursor = filler_slot(filler, message->private_position);
    message->data = filler->tray->arena + filler->blocks[filler->cursor].offset;
    message->size = filler->blocks[filler->cursor].size;
    filler->blocks[filler->cursor].size = 0;
    return true;
}

size_t filler_stage(struct filler *filler, emberq_message *messages, size_t count, uint64_t owner)
{
    size_t done = 0;

    if (count > filler->slots - filler->used)
        count = filler->slots - filler->used;
    if (count && message_region(messages) == filler->tray->index &&
        !release_bytes(filler, messages))
        return 0;
    while (done < count && filler_find_gap(filler, messages[done].size) >= 0)
        done += fill_gap(filler, &messages[done], count - done, owner);
    if (filler->cells)
        cells_write(filler->cells, filler->tray, messages, done, owner_earlier(owner));
    return done;
}

void filler_collect(struct filler *filler)
{
    filler->bytes = 0;
    for (uint32_t slot = filler->blocks[filler->slots].next; slot != filler->slots;
         slot = filler->blocks[slot].next) {
        if (load_acquire(&filler->tray->entries[slot].owner) == EMBERQ_OWNER_NONE) /* [owner] */
            filler_free_slot(filler, slot);
        else
            filler->bytes += EMBERQ_ALIGN16(filler->blocks[slot].size);
    }
}
