#include "core/tray.h"

#include <stdlib.h>

#include "core/step.h"

struct tray *tray_new(const struct region *region)
{
    uint32_t slots = region->key;
    struct tray *tray = calloc(1, sizeof *tray + (slots + 1) * sizeof(struct block));

    if (!tray)
        return NULL;
    tray->region = region;
    tray->next_ticket = slots;
    tray->slots = slots;
    tray->cursor = slots;

    /* The sentinel ends where the arena begins, and begins where it ends. */
    tray->blocks[slots] = (struct block){.offset = region->size, .previous = slots, .next = slots};
    return tray;
}

int64_t tray_find_gap(struct tray *tray, uint64_t size)
{
    for (uint32_t tried = 0; tried <= tray->used; tried++) {
        const struct block *block = &tray->blocks[tray->cursor];
        uint64_t gap = tray->blocks[block->next].offset - block->end;

        if (gap >= EMBERQ_ALIGN16(size))
            return (int64_t)gap;
        tray->cursor = block->next;
    }
    return -1;
}

/* Takes the next ticket whose slot is free, for `size` bytes right behind the block `previous`. */
static struct block *link_block(struct tray *tray, uint32_t previous, uint64_t size)
{
    while (tray->blocks[tray->next_ticket & (tray->slots - 1)].ticket)
        tray->next_ticket++;

    uint32_t slot = tray->next_ticket & (tray->slots - 1);
    struct block *block = &tray->blocks[slot];

    *block = (struct block){
        .offset = tray->blocks[previous].end,
        .end = tray->blocks[previous].end + EMBERQ_ALIGN16(size),
        .ticket = tray->next_ticket++,
        .previous = previous,
        .next = tray->blocks[previous].next,
    };
    tray->blocks[previous].next = slot;
    tray->blocks[block->next].previous = slot;
    tray->cursor = slot;
    tray->used++;
    return block;
}

static void write_entry(struct tray *tray, const struct block *block, uint64_t size, uint64_t owner)
{
    struct emberq_entry *entry = tray_entry(tray->region, block->ticket);

    if (size > tray->largest) {
        tray->largest = size;
        store_relaxed(&tray->region->shared->largest, size);
    }

    /* With the last ticket still in it, an owned entry would look committed to recovery. */
    store_relaxed(&entry->ticket, 0);
    store_release(&entry->owner, owner);
    STEP(entry_begun);
    store_relaxed(&entry->offset, block->offset);
    store_relaxed(&entry->size, size);
    store_release(&entry->ticket, block->ticket); /* [entry] */
    STEP(entry_staged);
}

bool tray_stage(struct tray *tray, emberq_message *message, uint64_t owner)
{
    char *arena = tray->region->data + EMBERQ_TRAY_ARENA(tray->slots);
    struct block *block;

    if (tray->used == tray->slots)
        return false;
    if (message->private_region == tray->region->index) {
        uint32_t old = message->private_position & (tray->slots - 1);
        uint64_t length = tray->blocks[old].end - tray->blocks[old].offset;

        /* An overwritten entry can name a slot that is not in the list. */
        if (!tray->blocks[old].ticket || tray->blocks[old].ticket != message->private_position)
            return false;
        tray->blocks[old].end -= length;
        block = link_block(tray, old, length);
    } else {
        if (tray_find_gap(tray, message->size) < 0)
            return false;
        block = link_block(tray, tray->cursor, message->size);
        copy_payload(arena + block->offset, message->data, message->size);
    }
    write_entry(tray, block, message->size, owner);
    message->data = arena + block->offset;
    message->private_region = tray->region->index;
    message->private_position = block->ticket;
    return true;
}

void tray_free_slot(struct tray *tray, uint32_t slot)
{
    struct block *block = &tray->blocks[slot];

    tray->blocks[block->previous].next = block->next;
    tray->blocks[block->next].previous = block->previous;
    if (tray->cursor == slot)
        tray->cursor = block->previous;
    block->ticket = 0;
    tray->used--;
}

void tray_collect(struct tray *tray)
{
    for (uint32_t slot = tray->blocks[tray->slots].next; slot != tray->slots;
         slot = tray->blocks[slot].next)
        if (load_acquire(&tray_entry(tray->region, slot)->owner) == EMBERQ_OWNER_NONE) /* [owner] */
            tray_free_slot(tray, slot);
}
