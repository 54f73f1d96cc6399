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
    /* A daemon that does not know this word leaves it as the region's last tray had it. */
    store_relaxed(&tray->region->shared->smallest, 0);
    tray->cells = cells_new(tray->slots);
    return tray->cells;
}

static uint64_t end_of(const struct tray *tray, uint32_t slot)
{
    const struct block *block = &tray->blocks[slot];

    return slot == tray->slots ? 0 : block->offset + EMBERQ_ALIGN16(block->size);
}

int64_t tray_find_gap(struct tray *tray, uint64_t size)
{
    for (uint32_t tried = 0; tried <= tray->used; tried++) {
        const struct block *block = &tray->blocks[tray->cursor];
        uint64_t gap = tray->blocks[block->next].offset - end_of(tray, tray->cursor);

        if (gap >= EMBERQ_ALIGN16(size))
            return (int64_t)gap;
        tray->cursor = block->next;
    }
    return -1;
}

/* Takes the next ticket whose slot is free, for `size` bytes right behind the block `previous`. */
static struct block *link_block(struct tray *tray, uint32_t previous, uint32_t size)
{
    while (tray->blocks[tray->next_ticket & (tray->slots - 1)].ticket)
        tray->next_ticket++;

    uint32_t slot = tray->next_ticket & (tray->slots - 1);
    struct block *block = &tray->blocks[slot];

    *block = (struct block){
        .offset = end_of(tray, previous),
        .ticket = tray->next_ticket++,
        .size = size,
        .previous = previous,
        .next = tray->blocks[previous].next,
    };
    tray->blocks[previous].next = slot;
    tray->blocks[block->next].previous = slot;
    tray->cursor = slot;
    tray->used++;
    return block;
}

static void note_size(struct tray *tray, uint64_t size)
{
    if (size > tray->largest) {
        tray->largest = size;
        store_relaxed(&tray->region->shared->largest, size);
    }
    if (size < tray->smallest && tray->cells) {
        tray->smallest = size;
        store_relaxed(&tray->region->shared->smallest, size);
    }
}

static void write_entry(struct tray *tray, const struct block *block, uint64_t owner)
{
    struct emberq_entry *entry = tray_entry(tray->region, block->ticket);

    /* With the last ticket still in it, an owned entry would look committed to recovery. */
    store_relaxed(&entry->ticket, 0);
    store_release(&entry->owner, owner);
    STEP(entry_begun);
    store_relaxed(&entry->offset, block->offset);
    store_relaxed(&entry->size, block->size);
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
        uint32_t size = tray->blocks[old].size;

        /* An overwritten entry can name a slot that is not in the list. */
        if (!tray->blocks[old].ticket || tray->blocks[old].ticket != message->private_position)
            return false;
        tray->blocks[old].size = 0;
        block = link_block(tray, old, size);
    } else {
        if (tray_find_gap(tray, message->size) < 0)
            return false;
        block = link_block(tray, tray->cursor, message->size);
        copy_payload(arena + block->offset, message->data, message->size);
    }
    block->earlier = owner_earlier(owner);
    note_size(tray, block->size);
    write_entry(tray, block, owner);
    if (tray->cells)
        cell_write(&tray->cells[block->ticket & (tray->slots - 1)], block->ticket,
                   arena + block->offset, block->size, block->offset, block->earlier);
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
