#include "cstruct/description.h"

#include <errno.h>
#include <stdlib.h>

#include <cjson/cJSON.h>

#include "format/utf8.h"

#define BLANKS " \t\r\n"

_Static_assert(RECORD_RANK_MAX == TYPE_RANK + 1, "a field has no room for a record type's shape");

/* Each has the C type that stands for it. */
static const struct {
    const char *name;
    const char *source;
} scalars[] = {
    {"int8", "int8_t"},   {"int16", "int16_t"},     {"int32", "int32_t"},   {"int64", "int64_t"},
    {"uint8", "uint8_t"}, {"uint16", "uint16_t"},   {"uint32", "uint32_t"}, {"uint64", "uint64_t"},
    {"float16", "half"},  {"bfloat16", "bfloat16"}, {"float32", "float"},   {"float64", "double"},
    {"bool", "bool"},
};

#define SCALARS (sizeof scalars / sizeof *scalars)

static struct type scalar_type(size_t index)
{
    struct type type;

    type_find(scalars[index].source, strlen(scalars[index].source), &type);
    return type;
}

const char *description_type_name(const struct type *type)
{
    for (size_t i = 0; i < SCALARS; i++) {
        struct type scalar = scalar_type(i);

        if (scalar.kind == type->kind && scalar.size == type->size &&
            scalar.format.fraction_bits == type->format.fraction_bits)
            return scalars[i].name;
    }
    return type->kind == KIND_STRUCT ? "struct" : "string";
}

static struct type type_named(const char *name)
{
    for (size_t i = 0; i < SCALARS; i++)
        if (!strcmp(name, scalars[i].name))
            return scalar_type(i);
    return (struct type){.kind = strcmp(name, "struct") ? KIND_TEXT : KIND_STRUCT, .size = 1};
}

static bool is_description(const char *source)
{
    source += strncmp(source, UTF8_BOM, 3) ? 0 : 3;
    source += strspn(source, BLANKS);
    return source[0] == '{' && source[1 + strspn(source + 1, BLANKS)] == '"';
}

static const cJSON *get(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static void read_field(struct field *field, const cJSON *json)
{
    const char *name = get(json, "name")->valuestring;
    const cJSON *size = get(json, "size");
    const cJSON *length;

    field->name_size = strlen(name);
    memcpy(field->name, name, field->name_size);
    field->type = type_named(get(json, "type")->valuestring);
    field->offset = (size_t)get(json, "offset")->valueint;
    field->width = size ? (size_t)size->valueint : field->type.size;
    field->count = 1;
    cJSON_ArrayForEach (length, get(json, "shape")) {
        field->shape[field->rank++] = (size_t)length->valueint;
        field->count *= (size_t)length->valueint;
        field->type.lanes = get(json, "vector") ? (unsigned)length->valueint : 0;
    }
}

/* NOLINTBEGIN(misc-no-recursion): structs nest, up to LAYOUT_DEPTH */

/* Of JSON that has been checked. `owner` gets each struct as a part. NULL when out of memory. */
static struct layout *read_struct(const cJSON *json, struct layout *owner)
{
    const cJSON *fields = get(json, "fields");
    struct layout *part = calloc(1, sizeof *part);

    if (!part)
        return NULL;
    part->parts = owner->parts;
    owner->parts = part;
    part->size = (size_t)get(json, "size")->valueint;
    part->fields = calloc((size_t)cJSON_GetArraySize(fields), sizeof *part->fields);
    if (!part->fields)
        return NULL;
    for (const cJSON *member = fields->child; member; member = member->next) {
        struct field *field = &part->fields[part->count++];

        read_field(field, member);
        if (field->type.kind == KIND_STRUCT && !(field->type.members = read_struct(member, owner)))
            return NULL;
    }
    return part;
}

/* Stops early, since a source may nest structs so that each level multiplies the work. */
static void write_fields(const struct layout *layout, struct buffer *out)
{
    for (size_t i = 0; i < layout->count && out->size <= RECORD_TYPE_MAX && !out->failed; i++) {
        const struct field *field = &layout->fields[i];

        buffer_printf(out, "%s{\"name\":\"%s\",\"type\":\"%s\",\"offset\":%zu",
                      i ? "," : ",\"fields\":[", field->name, description_type_name(&field->type),
                      field->offset);
        if (field->type.kind == KIND_TEXT || field->type.members)
            buffer_printf(out, ",\"size\":%zu", field->width);
        for (unsigned level = 0; level < field->rank; level++)
            buffer_printf(out, "%s%zu%s", level ? "," : ",\"shape\":[", field->shape[level],
                          level + 1 == field->rank ? "]" : "");
        if (field->type.lanes)
            buffer_printf(out, ",\"vector\":true");
        if (field->type.members)
            write_fields(field->type.members, out);
        buffer_printf(out, "}");
    }
    buffer_printf(out, "]");
}

/* NOLINTEND(misc-no-recursion) */

bool description_read(struct layout *layout, const char *text, struct problem *problem)
{
    struct record_type checked;
    int error = record_type_from_text(&checked, text);
    cJSON *json = error ? NULL : cJSON_Parse(checked.text);

    *layout = (struct layout){0};

    const struct layout *whole = json ? read_struct(json, layout) : NULL;

    cJSON_Delete(json);
    free(checked.text);
    if (whole) {
        *layout = (struct layout){whole->size, whole->count, whole->fields, .parts = layout->parts};
        return true;
    }
    layout_free(layout);
    return FAIL(problem, "%s", error == -EINVAL ? checked.fault : "out of memory");
}

bool description_or_source_read(struct layout *layout, const char *text, struct problem *problem)
{
    return is_description(text) ? description_read(layout, text, problem)
                                : layout_parse(layout, text, problem);
}

bool description_write(const struct layout *layout, struct buffer *out, struct problem *problem)
{
    buffer_printf(out, "{\"size\":%zu", layout->size);
    write_fields(layout, out);
    buffer_printf(out, "}");
    if (out->failed)
        return FAIL(problem, "out of memory");
    return out->size <= RECORD_TYPE_MAX || FAIL(problem, RECORD_TYPE_TOO_LONG);
}
