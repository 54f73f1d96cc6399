/* A C struct's fields and where the compiler puts them, worked out from its source. */
#pragma once

#include "common/record_type.h"
#include "cstruct/types.h"
#include "format/problem.h"

#define LAYOUT_DEPTH RECORD_DEPTH_MAX
#define LAYOUT_FIELDS RECORD_FIELDS_MAX
#define LAYOUT_NAME (RECORD_NAME_MAX + 1)
#define LAYOUT_SIZE ((size_t)RECORD_SIZE_MAX)

struct field {
    char name[LAYOUT_NAME];
    size_t name_size;
    struct type type; /* KIND_TEXT only for a string */
    size_t offset;
    size_t width; /* of one value: a number, a string or a struct */
    size_t count; /* of values, which lie back to back */

    /* How the values nest. A vector's lanes come last; a string's length is not among them. */
    unsigned rank;
    size_t shape[TYPE_RANK + 1];

    /* What the declaration asked for. */
    size_t least_align;
    bool packed;
};

/* How many of the field's nested arrays begin, or end, just before value `index`. */
static inline unsigned field_edges(const struct field *field, size_t index)
{
    unsigned level = field->rank;

    for (; level && index % field->shape[level - 1] == 0; level--)
        index /= field->shape[level - 1];
    return field->rank - level;
}

struct layout {
    size_t size;
    size_t count;
    struct field *fields;
    size_t align;
    unsigned depth; /* of the structs within it */
    bool used;      /* as a field of another */
    bool hiding;    /* the fields that now come are private */
    bool is_class;  /* as in struct type */

    /* A chain of all the structs of one source. They own the fields, also those of its head. */
    struct layout *parts;
};

/* After a failure there is nothing to free. */
bool layout_parse(struct layout *layout, const char *source, struct problem *problem);
void layout_free(struct layout *layout);
