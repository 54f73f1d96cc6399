/* Base64 as in RFC 4648, section 4. */
#pragma once

#include "format/buffer.h"

void base64_encode(struct buffer *out, const void *data, size_t size);

/* Decodes in place and updates `*size`. The padding may be left out. */
bool base64_decode(char *text, size_t *size);
