/*
 * Seats, and how the daemon learns of a death. A seat is taken while an open file description has a
 * lock on its byte of the queue's file. Only its client refers to that description, so the lock
 * drops exactly when the client has gone, whatever its pid and whichever daemon is running.
 *
 * These run inside queue_use().
 */
#pragma once

#include "queue.h"

#define CLIENT_SEATS (EMBERQ_SEATS - EMBERQ_DAEMON_SEAT - 1)

struct seating {
    const struct peer *peer;
    uint32_t seat;
    int *fds; /* two: the file to map, and the one with the lock */
};

/* Whether any client has a seat in this file, which need not be sound. Needs no queue_use(). */
bool seats_are_taken(int fd);

/* Finds a seat. -EDQUOT if there is none. The caller closes the files. */
int seats_take(struct queue *queue, struct seating *wanted);

/* Recovers the seats whose clients have gone, and retires the regions that are spent. */
int seats_sweep(struct queue *queue, void *unused);

/* The first sweep of a queue that an earlier daemon served. */
int seats_take_over(struct queue *queue, void *unused);

/* "reservation" or "hold", and for how long it has been seen; NULL if the seat has neither. */
const char *seat_obstacle(const struct mapping *mapping, uint32_t seat, uint64_t *milliseconds);

/* For how long a push port's ring has been seen full, rounded up; 0 if it is not. */
uint64_t seat_full_ms(const struct queue *queue, uint32_t seat);
