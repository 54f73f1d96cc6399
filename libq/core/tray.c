#include "core/tray.h"

#include <stdlib.h>

#include "core/cells.h"
#include "core/step.h"

struct tray *tray_new(const struct region *region)
{
    uint32_t slots = region->key;
    struct tray *tray = calloc(1, sizeof *tray + (slots + 1) * sizeof(struct block));

    if (!tray)
        return NULL;
    tray->region = region;
    tray->next_ticket = slots;
    tray->smallest = UINT64_MAX;
    tray->slots = slots;
    tray->cursor = slots;

    /* The sentinel ends where the arena begins, and begins where it ends. */
    tray->blocks[slots] = (struct block){.offset = region->size, .previous = slots, .next = slots};
    return tray;
}

bool tray_add_cells(struct tray *tray)
{
    /* So that the feeder meets no page fault. Registering does that for the tray and the cells. */
    memset(tray->blocks, 0, tray->slots * sizeof *tray->blocks);
    tray->cells = cells_new(tray->slots);
    return tray->cells;
}

static char *arena_of(const struct tray *tray)
{
    return tray->region->data + EMBERQ_TRAY_ARENA(tray->slots);
}

static uint64_t end_of(const struct tray *tray, uint32_t slot)
{
    const struct block *block = &tray->blocks[slot];

    return slot == tray->slots ? 0 : block->offset + EMBERQ_ALIGN16(block->size);
}

uint64_t tray_gap(const struct tray *tray)
{
    return tray->blocks[tray->blocks[tray->cursor].next].offset - end_of(tray, tray->cursor);
}

int64_t tray_find_gap(struct tray *tray, uint64_t size)
{
    for (uint32_t tried = 0; tried <= tray->used; tried++, tray->walked++) {
        uint64_t gap = tray_gap(tray);

        if (gap >= EMBERQ_ALIGN16(size))
            return (int64_t)gap;
        tray->cursor = tray->blocks[tray->cursor].next;
    }
    return -1;
}

static void note_size(struct tray *tray, uint64_t size)
{
    if (unlikely(size > tray->largest)) {
        tray->largest = size;
        store_relaxed(&tray->region->shared->largest, size);
    }
    if (unlikely(size < tray->smallest && tray->cells)) {
        tray->smallest = size;
        cells_note_smallest(tray->cells, tray->slots, size);
    }
}

ALWAYS_INLINE void entry_write(struct emberq_entry *entry, struct block block, uint64_t owner)
{
    /* With the last ticket still in it, an owned entry would look committed to recovery. */
    if (GUARD(ticket_is_cleared_first))
        store_relaxed(&entry->ticket, 0);
    store_release(&entry->owner, owner);
    STEP(entry_begun);
    store_relaxed(&entry->offset, block.offset);
    store_relaxed(&entry->size, block.size);
    store_release(&entry->ticket, block.ticket); /* [entry] */
    STEP(entry_staged);
}

/*
 * Stages the leading messages that fit the gap at the cursor, each under the next ticket whose slot
 * is free. Most of a feeder's time is spent here, so it works on copies of the tray's fields.
 */
static size_t fill_gap(struct tray *tray, emberq_message *messages, size_t count, uint64_t owner)
{
    const uint32_t mask = tray->slots - 1;
    const uint32_t index = tray->region->index;
    struct emberq_entry *entries = tray_entry(tray->region, 0);
    char *arena = arena_of(tray);
    struct block block = {
        .offset = end_of(tray, tray->cursor),
        .ticket = tray->next_ticket,
        .earlier = owner_earlier(owner),
        .previous = tray->cursor,
        .next = tray->blocks[tray->cursor].next,
    };
    const uint64_t end = tray->blocks[block.next].offset;
    size_t done = 0;

    for (; done < count && EMBERQ_ALIGN16(messages[done].size) <= end - block.offset; done++) {
        const char *from = messages[done].data;
        char *payload = arena + block.offset;

        block.size = messages[done].size;
        while (tray->blocks[block.ticket & mask].ticket)
            block.ticket++;

        uint32_t slot = block.ticket & mask;

        note_size(tray, block.size);
        if (from != payload)
            copy_payload(payload, from, block.size);
        entry_write(&entries[slot], block, owner);
        messages[done].data = payload;
        messages[done].private_region = index;
        messages[done].private_position = block.ticket;
        tray->blocks[block.previous].next = slot;
        tray->blocks[slot] = block;
        block.offset += EMBERQ_ALIGN16(block.size);
        block.ticket++;
        block.previous = slot;
    }
    tray->blocks[block.next].previous = tray->cursor = block.previous;
    tray->next_ticket = block.ticket;
    tray->used += done;
    return done;
}

/* Makes the bytes of a message that is in this tray the start of the gap at the cursor. */
static bool release_bytes(struct tray *tray, emberq_message *message)
{
    /* An overwritten entry can name a slot that is not in the list. */
    if (!tray_has(tray, message->private_position))
        return false;
    tray->cursor = tray_slot(tray, message->private_position);
    message->data = arena_of(tray) + tray->blocks[tray->cursor].offset;
    message->size = tray->blocks[tray->cursor].size;
    tray->blocks[tray->cursor].size = 0;
    return true;
}

size_t tray_stage(struct tray *tray, emberq_message *messages, size_t count, uint64_t owner)
{
    size_t done = 0;

    if (count > tray->slots - tray->used)
        count = tray->slots - tray->used;
    if (count && messages->private_region == tray->region->index && !release_bytes(tray, messages))
        return 0;
    while (done < count && tray_find_gap(tray, messages[done].size) >= 0)
        done += fill_gap(tray, &messages[done], count - done, owner);
    if (tray->cells)
        cells_write(tray->cells, tray->slots, arena_of(tray), messages, done, owner_earlier(owner));
    return done;
}

void tray_collect(struct tray *tray)
{
    for (uint32_t slot = tray->blocks[tray->slots].next; slot != tray->slots;
         slot = tray->blocks[slot].next)
        if (load_acquire(&tray_entry(tray->region, slot)->owner) == EMBERQ_OWNER_NONE) /* [owner] */
            tray_free_slot(tray, slot);
}
