/*
 * All tuning: when to pause, spin, nap or rest, and a reader's habits. It can change a call's
 * speed, and nothing else. `make bench-pace` shows what each heuristic gains.
 */
#pragma once

#include "core/reader.h"
#include "core/writer.h"

/* What one thread keeps from call to call. */
struct pace {
    uint32_t streak; /* messages since it last found the queue empty, or met a rival */
    uint32_t misses; /* spins in a row that ended in sleep */
    size_t lent;     /* the size of the last message that was acquired by itself, or 0 */
    int64_t met_at;  /* when it last met a rival */
    bool is_busy;    /* EMBERQ_BUSY_POLL: it only ever spins */
};

ALWAYS_INLINE void pace_note_pop(struct pace *pace)
{
    pace->streak++;
}

/* These choose the reader's habits. Only a call that may wait is ever paused. */
void pace_before_pop(struct pace *pace, struct reader *reader, bool may_wait);
void pace_before_take(const struct pace *pace, struct reader *reader, const struct want *want);

void pace_note_take(struct pace *pace, const struct want *want, int count);

/* Ends the streak, and returns how long to leave the queue alone. */
int64_t pace_note_empty(struct pace *pace, struct reader *reader);

/* For a push that the short path declined. Returns how long to leave a full ring alone. */
int64_t pace_before_push(struct pace *pace, struct writer *writer, size_t lent, bool may_wait);

/* How long a wait spins before it sleeps; and then whether that was enough. */
int64_t pace_spin(const struct pace *pace);
void pace_note_spin(struct pace *pace, bool was_enough);

/* The nap after one of `last`, or with 0 the first. Negative: no limit. */
int64_t pace_nap(enum wake wake, int64_t last);

/* How long a writer stays off the bell after a wake that brought no room. */
int64_t pace_rest(const struct writer *writer);

void pause_until(int64_t time);
