/*
 * All tuning: when to pause, spin, nap or take a turn, and a reader's habits. It can change a
 * call's speed, and nothing else. `make bench-pace` shows what each heuristic gains.
 */
#pragma once

#include "core/reader.h"
#include "core/writer.h"

/* What one thread keeps from call to call. */
struct pace {
    uint32_t truce; /* how many lulls the last one, which did not pay, has called off */
    uint32_t lulls_to_skip;
    uint32_t misses; /* spins in a row that ended in sleep */
    size_t lent;     /* the size of the last message that was acquired by itself, or 0 */
    int64_t met_at;  /* when it last met a rival */
    bool is_busy;    /* EMBERQ_BUSY_POLL: it only ever spins */
};

void pace_init(struct pace *pace, struct writer *writer, struct reader *reader, bool is_busy);

/* These choose the reader's habits. Only a call that may wait is ever paused. */
void pace_before_pop(struct pace *pace, struct reader *reader, bool may_wait);
void pace_before_take(struct reader *reader, const struct want *want);

void pace_note_take(struct pace *pace, struct reader *reader, const struct want *want, int count);

/* These end the streak. The second may pause, and returns what is left of the timeout. */
void pace_note_empty(struct reader *reader);
int64_t pace_before_wait(struct pace *pace, struct reader *reader, int64_t timeout_ns);

/* For a push that the short path declined. */
void pace_before_push(struct pace *pace, struct writer *writer, size_t lent, bool may_wait);

/* How long a wait spins before it sleeps; and then whether that was enough. */
int64_t pace_spin(const struct pace *pace);
void pace_note_spin(struct pace *pace, bool was_enough);

/* The nap after one of `last`, or with 0 the first. Negative: no limit. */
int64_t pace_nap(enum wake wake, int64_t last, uint32_t crowd);

/* What one push keeps while it waits for room. It starts zeroed. */
struct patience {
    int64_t length; /* of a turn in which no room is made, and of the time between turns */
    int64_t until;
    uint64_t tail; /* the writer's two counters, when `until` was set */
    uint64_t limit;
    bool wants_turn;
};

/* After each attempt that found no room. Returns until when it should have the turn, or 0. */
int64_t pace_turn(struct patience *patience, const struct writer *writer, size_t size);
