/* The queue for messages that are too large for the other side. It is made when first needed. */
#pragma once

#include <emberq/emberq.h>

#include "bridge/plan.h"

#define QUEUE_NAME_MAX 64

struct dead_letters {
    const struct plan *plan;
    char name[2 * QUEUE_NAME_MAX]; /* empty where there is none */
};

/* Checks the name, so that a mistake shows at the start. Returns a status. */
int dead_letters_init(struct dead_letters *dead, const struct plan *plan);

/*
 * Pushes without waiting, and returns the library's result. If it has to make the queue, that gets
 * the access and the limits of the bridge's own, raised to take `largest` bytes.
 */
int dead_letters_push(const struct dead_letters *dead, emberq_slice message, size_t largest);
