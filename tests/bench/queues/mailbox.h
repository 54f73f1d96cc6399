/* The least that can pass for a queue: room for one message, and a word that says if it is full. */
#pragma once

#include "bench/trial/loops.h"

struct mailbox {
    atomic_uint full;
    _Alignas(8) char message[];
};

static void *mailbox_create(unsigned lane)
{
    (void)lane;
    return shared_alloc(sizeof(struct mailbox) + settings.size);
}

HOT bool mailbox_put(struct mailbox *box, const void *message, size_t size)
{
    if (atomic_load_explicit(&box->full, memory_order_acquire))
        return false;
    memcpy(box->message, message, size);
    atomic_store_explicit(&box->full, 1, memory_order_release);
    return true;
}

HOT bool mailbox_take(struct mailbox *box, void *message, size_t size)
{
    if (!atomic_load_explicit(&box->full, memory_order_acquire))
        return false;
    memcpy(message, box->message, size);
    atomic_store_explicit(&box->full, 0, memory_order_release);
    return true;
}
