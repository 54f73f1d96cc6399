/* Turns messages into the bytes that pop and peek print. */
#pragma once

#include <emberq/emberq.h>

#include "format/buffer.h"
#include "format/format.h"
#include "format/problem.h"

/* Appends what comes before the first message: the header of a CSV. */
void encode_header(const struct framing *framing, struct buffer *out);

/* Appends one message and its framing. After a failure `out` has its old size. */
bool encode_message(const struct framing *framing, const emberq_message *message,
                    struct buffer *out, struct problem *problem);
