/* A binary struct as a line of JSON or CSV, and from JSON. Structs are little-endian, as GPUs are.
 */
#pragma once

#include "cstruct/layout.h"
#include "format/format.h"
#include "format/json.h"

/* What record_put() may write to. */
size_t record_room(const struct layout *layout);

/* How much JSON is taken for one struct, with plenty of room for white space. */
static inline size_t record_longest_text(const struct layout *layout)
{
    return 4 * record_room(layout) + JSON_SLACK;
}

/* Writes one line and returns its end, or NULL. */
char *record_put(char *out, struct framing framing, const char *record, size_t size,
                 struct problem *problem);

/* Reads a line of JSON into the layout's size of bytes, with the padding zeroed. */
bool record_read(const struct layout *layout, struct json *json, char *record);
