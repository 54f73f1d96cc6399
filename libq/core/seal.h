/* The seal, and the end of the stream that it leads to. */
#pragma once

#include "core/file.h"

static inline bool seal_is_set(const struct file *file)
{
    return load_seq_cst(&file->host.counters->tail) & EMBERQ_TAIL_SEALED; /* [seal] */
}

/* Counts one producer's seal. */
void seal_count(struct file *file);

/* Sets the seal if enough have been counted. */
void seal_complete(struct file *file);

/* Nothing is queued, on its way in or held. */
bool file_is_empty(struct file *file);

/* The queue is sealed, no push port is open and every ring is drained. */
bool stream_rings_have_ended(struct file *file);

/* That, and nothing is held: no message will ever come again. */
bool stream_has_ended(struct file *file);
