/*
 * A queue as a plain array of records, oldest first: what the library should do, with no shared
 * memory, no holds and no wrapping.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include <emberq/emberq.h>

#define MODEL_ITEMS 4096
#define MODEL_MESSAGE_MAX 6000

enum item_state {
    ITEM_RESERVED,
    ITEM_PAD, /* the part of a reservation that was given up */
    ITEM_WAITING,
    ITEM_HELD,
    ITEM_RETURNED,
};

struct item {
    enum item_state state;
    uint32_t id; /* its bytes follow from this */
    size_t size;
    uint64_t start; /* the bytes pushed before it */
    uint32_t deliveries;
    int handle; /* that holds or has reserved it */
    bool kept;  /* so it takes no room in the ring */
    emberq_message message;
};

struct model {
    uint64_t ring_size;
    uint64_t max_message;
    uint64_t tail;
    uint32_t next_id;
    uint32_t seals_due;
    uint64_t pushed;
    uint64_t popped;
    uint64_t purged;
    size_t count;
    struct item items[MODEL_ITEMS];
};

static inline uint64_t model_span(size_t size)
{
    return 16 + (size + 15) / 16 * 16;
}

static inline bool item_is_message(const struct item *item)
{
    return item->state == ITEM_WAITING || item->state == ITEM_RETURNED;
}

/* Messages of four bytes or more all differ. */
static inline void message_fill(void *data, uint32_t id, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)data)[i] = (id >> i % 4 * 8) + i / 4 * 7;
}

static inline bool item_has_bytes(const struct item *item, const void *data, size_t size)
{
    unsigned char expected[MODEL_MESSAGE_MAX];

    message_fill(expected, item->id, item->size);
    return item->size == size && !memcmp(expected, data, size);
}

/* `handle` may be -1, for any. */
static inline size_t model_count(const struct model *model, enum item_state state, int handle)
{
    size_t count = 0;

    for (size_t i = 0; i < model->count; i++)
        count += model->items[i].state == state && (handle < 0 || model->items[i].handle == handle);
    return count;
}

static inline size_t model_messages(const struct model *model)
{
    return model_count(model, ITEM_WAITING, -1) + model_count(model, ITEM_RETURNED, -1);
}

static inline bool model_is_empty(const struct model *model)
{
    return model_count(model, ITEM_PAD, -1) == model->count;
}

static inline uint64_t model_used(const struct model *model)
{
    for (size_t i = 0; i < model->count; i++)
        if (!model->items[i].kept)
            return model->tail - model->items[i].start;
    return 0;
}

static inline struct item *model_insert(struct model *model, size_t index, struct item item)
{
    memmove(&model->items[index + 1], &model->items[index], (model->count++ - index) * sizeof item);
    model->items[index] = item;
    return &model->items[index];
}

static inline void model_remove(struct model *model, struct item *item)
{
    memmove(item, item + 1, (&model->items[--model->count] - item) * sizeof *item);
}

/* The first record that no consumer has got to, or NULL. */
static inline struct item *model_head(struct model *model)
{
    for (size_t i = 0; i < model->count; i++)
        if (model->items[i].state <= ITEM_WAITING)
            return &model->items[i];
    return NULL;
}

static inline struct item *model_head_past_pads(struct model *model)
{
    struct item *head;

    while ((head = model_head(model)) && head->state == ITEM_PAD)
        model_remove(model, head);
    return head;
}

/* Kept messages that came back go first, in any order; then the others that did, oldest first. */
static inline bool model_may_deliver(const struct model *model, const struct item *item)
{
    if (!item_is_message(item) || item->kept)
        return item_is_message(item);
    for (const struct item *other = model->items; other < model->items + model->count; other++) {
        bool is_ahead = other->state == ITEM_RETURNED
                            ? other->kept || other < item || item->state == ITEM_WAITING
                            : other->state != ITEM_HELD && other < item;

        if (is_ahead)
            return false;
    }
    return true;
}
