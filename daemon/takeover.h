/* Coming to serve a queue's file that this daemon has not known before. */
#pragma once

#include "queue.h"

/* Makes the daemon's own copy of what the file is, or refuses it. Writes nothing. */
int takeover_inspect(struct queue *queue, int fd);

/*
 * Finds the clients of a queue that `is_due`, and recovers what the last daemon left. While the
 * daemon lacks the means, the queue is refused and stays due.
 */
void takeover_attempt(struct queue *queue);
