/* Turns messages into the bytes that pop and peek print. */
#pragma once

#include <emberq/emberq.h>

#include "format/buffer.h"
#include "format/format.h"
#include "format/problem.h"

/* Appends what comes before the first message: the header of a CSV. */
void encode_header(const struct framing *framing, struct buffer *out);

/* Enough text for one write. */
#define ENCODE_TARGET ((size_t)128 * 1024)

/*
 * Appends leading messages until `out` reaches that size, notes where each ends, and returns how
 * many. It stops before one that it cannot encode, which `problem` then describes.
 */
size_t encode_messages(const struct framing *framing, const emberq_message *messages, size_t count,
                       struct buffer *out, size_t *ends, struct problem *problem);

bool encode_message(const struct framing *framing, const emberq_message *message,
                    struct buffer *out, struct problem *problem);
