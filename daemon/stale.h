/* So that a call queue's callers leave nothing when they go, though no server ever comes. */
#pragma once

struct queue;

/* A little for each sweep, after its rings have been looked at. Under queue_use(). */
int stale_drop(struct queue *queue);
