/* Checks a description while writing it out again, so that nothing unchecked is passed on. */
#include "common/record_type.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cjson/cJSON.h>

#define NAME_STARTS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

struct copy {
    struct record_type *type;
    size_t length; /* stops rising once it is over the limit */
};

/* A field, as far as it has been read. */
struct member {
    const cJSON *json;
    const char *name;
    uint64_t width; /* of one value */
    uint64_t bytes;
};

static const struct kind {
    const char *name;
    uint64_t width; /* 0 where the field gives it */
} kinds[] = {
    {"int8", 1},    {"int16", 2},  {"int32", 4},  {"int64", 8},   {"uint8", 1},
    {"uint16", 2},  {"uint32", 4}, {"uint64", 8}, {"float16", 2}, {"float32", 4},
    {"float64", 8}, {"bool", 1},   {"string", 0}, {"struct", 0},  {"bfloat16", 2},
};

__attribute__((format(printf, 2, 3))) static void put(struct copy *copy, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (copy->length <= RECORD_TYPE_MAX)
        copy->length += (size_t)vsnprintf(copy->type->text + copy->length,
                                          RECORD_TYPE_MAX + 1 - copy->length, format, arguments);
    va_end(arguments);
}

/* `name` is that of a field, and has been checked; or NULL. */
static bool blame(struct copy *copy, const char *name, const char *fault)
{
    char *out = copy->type->fault;

    if (name)
        snprintf(out, sizeof copy->type->fault, "field '%s' %s", name, fault);
    else
        snprintf(out, sizeof copy->type->fault, "%s", fault);
    return false;
}

static const cJSON *get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

static bool read_whole(const cJSON *item, uint64_t least, uint64_t *value)
{
    if (!cJSON_IsNumber(item) || !(item->valuedouble >= 0 && item->valuedouble <= RECORD_SIZE_MAX))
        return false;
    *value = (uint64_t)item->valuedouble;
    return (double)*value == item->valuedouble && *value >= least;
}

/* Whether it has no key twice, and none but these, which end with NULL. */
static bool has_only(const cJSON *object, const char *const *keys)
{
    int known = 0;

    for (; *keys; keys++)
        known += get(object, *keys) != NULL;
    return known == cJSON_GetArraySize(object);
}

static const char *name_of(const cJSON *field)
{
    const char *name = cJSON_GetStringValue(get(field, "name"));

    return name ? name : "";
}

static bool is_identifier(const char *name)
{
    size_t length = strspn(name, NAME_STARTS "0123456789");

    return strspn(name, NAME_STARTS) && length <= RECORD_NAME_MAX && !name[length];
}

static const struct kind *kind_of(const cJSON *field)
{
    const char *name = cJSON_GetStringValue(get(field, "type"));

    for (size_t i = 0; name && i < sizeof kinds / sizeof *kinds; i++)
        if (!strcmp(name, kinds[i].name))
            return &kinds[i];
    return NULL;
}

static bool copy_width(struct copy *copy, struct member *member, const struct kind *kind)
{
    const cJSON *size = get(member->json, "size");

    member->width = kind->width;
    if (kind->width)
        return !size || blame(copy, member->name, "takes no \"size\", since its type has one");
    if (!read_whole(size, 1, &member->width))
        return blame(copy, member->name, "needs a \"size\" from 1 byte to 1G");
    put(copy, ",\"size\":%" PRIu64, member->width);
    return true;
}

static bool copy_shape(struct copy *copy, struct member *member, const struct kind *kind)
{
    const cJSON *shape = get(member->json, "shape");
    const cJSON *vector = get(member->json, "vector");
    int rank = cJSON_GetArraySize(shape);
    uint64_t length = 0;

    member->bytes = member->width;
    if (shape && (!cJSON_IsArray(shape) || rank < 1 || rank > RECORD_RANK_MAX))
        return blame(copy, member->name, "needs 1 to 5 lengths in its \"shape\"");
    for (const cJSON *item = shape ? shape->child : NULL; item; item = item->next) {
        if (!read_whole(item, 1, &length) || (member->bytes *= length) > RECORD_SIZE_MAX)
            return blame(copy, member->name, "has a bad length in its \"shape\", or is over 1G");
        put(copy, "%s%" PRIu64 "%s", item == shape->child ? ",\"shape\":[" : ",", length,
            item->next ? "" : "]");
    }
    if (!vector)
        return true;
    put(copy, ",\"vector\":true");
    return (cJSON_IsTrue(vector) && kind->width && length >= 1 && length <= 4) ||
           blame(copy, member->name, "is no \"vector\": that ends in an array of 1 to 4 numbers");
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Not inlined, so that its array is not on the stack once for each level of nesting. */
__attribute__((noinline)) static bool check_names(struct copy *copy, const cJSON *fields)
{
    const char *names[RECORD_FIELDS_MAX];
    size_t count = 0;

    for (const cJSON *field = fields->child; field; field = field->next) {
        names[count] = name_of(field);
        if (!is_identifier(names[count++]))
            return blame(copy, NULL, "each field needs a \"name\" as in C, of up to 63 characters");
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++)
        if (!strcmp(names[i - 1], names[i]))
            return blame(copy, names[i], "is there twice");
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): structs nest, up to RECORD_DEPTH_MAX */

static bool copy_fields(struct copy *copy, const struct member *whole, unsigned depth);

/* `*end` is where the fields before it end, and then where it does. */
static bool copy_field(struct copy *copy, const cJSON *json, uint64_t *end, unsigned depth)
{
    static const char *const keys[] = {"name",  "type",   "offset", "size",
                                       "shape", "vector", "fields", NULL};
    struct member member = {.json = json, .name = name_of(json)};
    const struct kind *kind = kind_of(json);
    uint64_t offset;

    if (!kind)
        return blame(copy, member.name, "needs a \"type\" such as \"uint32\" or \"float64\"");

    bool is_struct = !strcmp(kind->name, "struct");

    if (!has_only(json, keys) || (!is_struct && get(json, "fields")))
        return blame(copy, member.name, "has a key that is unknown, repeated or misplaced");
    if (!read_whole(get(json, "offset"), *end, &offset))
        return blame(copy, member.name, "needs an \"offset\" behind the fields before it");
    put(copy, "{\"name\":\"%s\",\"type\":\"%s\",\"offset\":%" PRIu64, member.name, kind->name,
        offset);
    if (!copy_width(copy, &member, kind) || !copy_shape(copy, &member, kind) ||
        (is_struct && !copy_fields(copy, &member, depth + 1)))
        return false;
    put(copy, "}");
    *end = offset + member.bytes;
    return true;
}

static bool copy_fields(struct copy *copy, const struct member *whole, unsigned depth)
{
    const cJSON *fields = get(whole->json, "fields");
    int count = cJSON_IsArray(fields) ? cJSON_GetArraySize(fields) : 0;
    uint64_t end = 0;

    if (count < 1 || count > RECORD_FIELDS_MAX)
        return blame(copy, whole->name, "must have 1 to 1024 \"fields\"");
    if (depth > RECORD_DEPTH_MAX)
        return blame(copy, whole->name, "is nested over 8 deep");
    if (!check_names(copy, fields))
        return false;
    for (const cJSON *field = fields->child; field; field = field->next) {
        put(copy, "%s", field == fields->child ? ",\"fields\":[" : ",");
        if (!copy_field(copy, field, &end, depth))
            return false;
        if (end > whole->width)
            return blame(copy, name_of(field), "ends outside its struct");
    }
    put(copy, "]");
    return true;
}

/* NOLINTEND(misc-no-recursion) */

static bool copy_record(struct copy *copy, const cJSON *json)
{
    struct member whole = {.json = json};

    if (!cJSON_IsObject(json))
        return blame(copy, NULL, "it is not a well-formed JSON object");
    if (!read_whole(get(json, "size"), 1, &whole.width) ||
        !has_only(json, (const char *const[]){"size", "fields", NULL}))
        return blame(copy, NULL, "it must have just a \"size\", from 1 byte to 1G, and \"fields\"");
    copy->type->size = whole.width;
    put(copy, "{\"size\":%" PRIu64, whole.width);
    if (!copy_fields(copy, &whole, 0))
        return false;
    put(copy, "}");
    return copy->length <= RECORD_TYPE_MAX || blame(copy, NULL, RECORD_TYPE_TOO_LONG);
}

int record_type_from_json(struct record_type *type, const cJSON *json)
{
    char *room = malloc(RECORD_TYPE_MAX + 1);

    *type = (struct record_type){.text = room};
    if (!room)
        return -ENOMEM;

    bool is_valid = copy_record(&(struct copy){.type = type}, json);

    type->text = is_valid ? strdup(room) : NULL;
    free(room);
    return type->text ? 0 : is_valid ? -ENOMEM : -EINVAL;
}

int record_type_from_text(struct record_type *type, const char *text)
{
    *type = (struct record_type){0};
    errno = 0;

    /* Only errno tells a shortage from bad text. */
    cJSON *json = cJSON_ParseWithOpts(text, NULL, true);
    int error = !json && errno == ENOMEM ? -ENOMEM : record_type_from_json(type, json);

    cJSON_Delete(json);
    return error;
}

int record_type_verify(const char *text, uint64_t size)
{
    struct record_type type;
    int error = record_type_from_text(&type, text);

    if (error == -EINVAL || (!error && (type.size != size || strcmp(type.text, text) != 0)))
        error = -EBADMSG;
    free(type.text);
    return error;
}
