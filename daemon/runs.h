/* Which of a log's ended runs stay. */
#pragma once

#include "request.h"

/*
 * Inside queue_use(). Drops an ended run, and returns STEP_AGAIN, while those are in the way of a
 * new one that needs `length` more bytes. Then returns 0.
 */
int runs_make_room(struct queue *queue, uint64_t length);

/*
 * Outside it, for a log or a run whose allocation has been refused with `error`. Returns STEP_AGAIN
 * while dropping the ended runs of the caller's logs can make the room, and else the error.
 */
int runs_give_way(struct request *request, int error);

/* Inside queue_use(). Drops all the ended runs, and returns how many lines they had kept. */
uint64_t runs_purge(struct queue *queue);
