/* Running the command's decoder over memory, as `emberq push` runs it over a pipe. */
#pragma once

#include "format/decoder.h"

/*
 * Decodes `data` in pieces of at most `piece` bytes with a copy of `fresh`, and appends each
 * message in the framed format. Returns whether the input was accepted.
 */
bool decode_all(struct decoder fresh, const void *data, size_t size, size_t piece,
                struct buffer *framed);

/* Writes framed messages out in another format. False if one is refused. */
bool encode_all(const struct framing *framing, const struct buffer *framed, struct buffer *out);

/* The input's messages must not depend on how it is cut up. Leaves them in `framed`. */
void decode_both_ways(struct decoder fresh, const void *data, size_t size, size_t piece,
                      struct buffer *framed);

bool buffers_are_equal(const struct buffer *a, const struct buffer *b);
