/* A layout as a queue's record type, which is JSON, and back. */
#pragma once

#include "cstruct/layout.h"
#include "format/buffer.h"

/* Whether a --struct is that JSON, and not C. */
bool description_is_meant(const char *source);

/* As layout_parse(), and trusts nothing in `text`. */
bool description_read(struct layout *layout, const char *text, struct problem *problem);

/* Appends it, with a NUL behind. */
bool description_write(const struct layout *layout, struct buffer *out, struct problem *problem);

/* "uint32", "string", "struct" and so on. */
const char *description_type_name(const struct type *type);
