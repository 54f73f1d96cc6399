/* A layout as a queue's record type, which is JSON, and back. */
#pragma once

#include "cstruct/layout.h"
#include "format/buffer.h"

/* As layout_parse(), and trusts nothing in `text`. */
bool description_read(struct layout *layout, const char *text, struct problem *problem);

/* The same for a --struct, which is that JSON or else C. */
bool description_or_source_read(struct layout *layout, const char *text, struct problem *problem);

/* Appends it, with a NUL behind. */
bool description_write(const struct layout *layout, struct buffer *out, struct problem *problem);

/* "uint32", "string", "struct" and so on. */
const char *description_type_name(const struct type *type);
