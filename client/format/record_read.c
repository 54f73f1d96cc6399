/* Builds structs from JSON. Every field must be there, once, with a value that fits. */
#include "format/record.h"

#include <endian.h>
#include <inttypes.h>

struct reading {
    const struct layout *layout;
    char *record;
    size_t members; /* read so far */
    bool seen[LAYOUT_FIELDS];
};

static bool read_integer(const struct type *type, struct json *json, uint64_t *bits)
{
    bool is_signed = type->kind == KIND_SIGNED;
    uint64_t most = UINT64_MAX >> (64 - 8 * type->size + is_signed);
    uint64_t most_negative = is_signed ? most + 1 : 0;
    struct json_text number;
    bool negative;

    if (!json_read_number(json, &number))
        return false;
    if (!number_read_whole(number.data, number.size, &negative, bits) ||
        *bits > (negative ? most_negative : most))
        return FAIL(json->problem,
                    "%.*s is out of range; give a whole number from %s%" PRIu64 " to %" PRIu64,
                    problem_excerpt(number.size), number.data, is_signed ? "-" : "", most_negative,
                    most);
    *bits = negative ? -*bits : *bits;
    return true;
}

/* Python writes these without the quotes. */
static bool accept_name(struct json *json, const char *bare, const char *quoted)
{
    return json_accept(json, quoted) || json_accept(json, bare);
}

static bool read_finite(struct float_format format, struct json *json, uint64_t *bits)
{
    struct json_text number;
    char largest[NUMBER_ROOM];

    if (!json_read_number(json, &number))
        return false;

    /* This also keeps strtod() inside the line, and out of "0x1p3". */
    int next = json_peek(json);

    if (next != ',' && next != ']' && next != '}')
        return json_expected(json, "',' or a closing bracket");
    if (number_read_float(number.data, format, bits))
        return true;
    *number_put_float(largest, number_infinity(format) - 1, format) = '\0';
    return FAIL(json->problem, "%.*s is out of range; give at most %s, or \"Infinity\"",
                problem_excerpt(number.size), number.data, largest);
}

static bool read_float(struct float_format format, struct json *json, uint64_t *bits)
{
    *bits = number_infinity(format);
    if (accept_name(json, "NaN", "\"NaN\""))
        *bits |= 1ULL << (format.fraction_bits - 1);
    else if (accept_name(json, "-Infinity", "\"-Infinity\""))
        *bits |= number_sign_bit(format);
    else if (!accept_name(json, "Infinity", "\"Infinity\""))
        return read_finite(format, json, bits);
    return true;
}

static bool read_bool(struct json *json, uint64_t *bits)
{
    *bits = json_accept(json, "true");
    return *bits || json_accept(json, "false") || json_expected(json, "true or false");
}

static bool read_bytes_member(void *context, struct json *json, struct json_text key)
{
    struct json_text *bytes = context;

    if (bytes->data || !json_text_is(key, "base64"))
        return FAIL(json->problem, "give a string, or {\"base64\":\"...\"}");
    return json_read_base64(json, bytes);
}

static bool read_text(size_t width, struct json *json, char *out)
{
    struct json_text text = {0};

    if (!(json_peek(json) == '{' ? json_read_object(json, read_bytes_member, &text)
                                 : json_read_string(json, &text)))
        return false;
    if (!text.data)
        return FAIL(json->problem, "give a string, and not an empty object");
    if (text.size > width)
        return FAIL(json->problem, "the string has %zu bytes; give at most %zu", text.size, width);
    if (memchr(text.data, '\0', text.size))
        return FAIL(json->problem, "a NUL would end the string; declare uint8_t for bytes");
    memcpy(out, text.data, text.size);
    return true;
}

static bool read_struct(const struct layout *layout, struct json *json, char *record, bool nested);

static bool read_value(const struct field *field, struct json *json, char *out)
{
    const struct type *type = &field->type;
    uint64_t bits = 0;

    if (type->kind == KIND_TEXT)
        return read_text(field->width, json, out);
    if (type->kind == KIND_STRUCT)
        return read_struct(type->members, json, out, true);

    bool valid = type->kind == KIND_FLOAT  ? read_float(type->format, json, &bits)
                 : type->kind == KIND_BOOL ? read_bool(json, &bits)
                                           : read_integer(type, json, &bits);

    bits = htole64(bits);
    memcpy(out, &bits, field->width);
    return valid;
}

static bool misshapen(const struct field *field, struct json *json)
{
    char shape[64 + NUMBER_ROOM * 2] = "an array of";
    char *at = shape + strlen(shape);

    for (unsigned level = 0; level < field->rank; level++)
        at = number_put_unsigned(stpcpy(at, level ? " by " : " "), field->shape[level]);
    *at = '\0';
    return json_expected(json, shape);
}

static bool read_brackets(const struct field *field, size_t index, const char *bracket,
                          struct json *json)
{
    for (unsigned edges = field_edges(field, index); edges; edges--)
        if (!json_accept(json, bracket))
            return misshapen(field, json);
    return true;
}

static bool read_field(const struct field *field, struct json *json, char *out)
{
    for (size_t i = 0; i < field->count; i++, out += field->width) {
        if (i && !json_accept(json, ","))
            return misshapen(field, json);
        if (!read_brackets(field, i, "[", json) || !read_value(field, json, out) ||
            !read_brackets(field, i + 1, "]", json))
            return false;
    }
    return true;
}

static bool read_member(void *context, struct json *json, struct json_text key)
{
    struct reading *reading = context;
    const struct layout *layout = reading->layout;

    /* Members mostly come in the struct's order, so the first try is the right one. */
    for (size_t tries = 0; tries < layout->count; tries++) {
        size_t index = (reading->members + tries) % layout->count;
        const struct field *field = &layout->fields[index];

        if (!json_text_is(key, field->name))
            continue;
        if (reading->seen[index])
            return FAIL(json->problem, "field '%s' is there twice; keep one", field->name);
        reading->seen[index] = true;
        reading->members++;
        if (read_field(field, json, reading->record + field->offset))
            return true;
        problem_locate(json->problem, "field '%s'", field->name);
        return false;
    }
    return FAIL(json->problem, "the struct has no field '%.*s'; drop it, or add it to the layout",
                problem_excerpt(key.size), key.data);
}

static bool read_struct(const struct layout *layout, struct json *json, char *record, bool nested)
{
    struct reading reading = {.layout = layout, .record = record};

    if (nested && json_peek(json) != '{')
        return json_expected(json, "an object");
    if (!(nested ? json_read_object : json_read_line)(json, read_member, &reading))
        return false;
    for (size_t i = 0; i < layout->count; i++)
        if (!reading.seen[i])
            return FAIL(json->problem, "field '%s' is missing; give every field of the struct",
                        layout->fields[i].name);
    return true;
}

bool record_read(const struct layout *layout, struct json *json, char *record)
{
    memset(record, 0, layout->size);
    return read_struct(layout, json, record, false);
}
