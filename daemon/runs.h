/* Which of a log's ended runs stay. These run inside queue_use(). */
#pragma once

#include "queue.h"

/*
 * Drops the oldest ended run, and returns STEP_AGAIN, while it is in the way of a new one that
 * needs `length` more bytes. Then returns 0.
 */
int runs_make_room(struct queue *queue, uint64_t length);

/* Drops all the ended runs, and returns how many lines they had kept. */
uint64_t runs_purge(struct queue *queue);
