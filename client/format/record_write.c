/* Prints structs as JSON and CSV. This is the inner loop of `pop --struct`. */
#include "format/record.h"

#include <endian.h>

static uint64_t load(const char *data, size_t size)
{
    uint64_t bits = 0;

    /* Each copy has a fixed size, which makes it one instruction. */
    if (size == 4)
        memcpy(&bits, data, 4);
    else if (size == 8)
        memcpy(&bits, data, 8);
    else if (size == 2)
        memcpy(&bits, data, 2);
    else
        memcpy(&bits, data, 1);
    return le64toh(bits);
}

static char *put_number(char *at, const struct type *type, uint64_t bits, bool csv)
{
    unsigned spare = 64 - 8 * type->size;

    switch (type->kind) {
    case KIND_SIGNED:
        return number_put_signed(at, (int64_t)(bits << spare) >> spare);
    case KIND_BOOL:
        return stpcpy(at, bits ? "true" : "false");
    case KIND_FLOAT:
        if (csv || number_is_finite(bits, type->format))
            return number_put_float(at, bits, type->format);
        *at = '"';
        return stpcpy(number_put_float(at + 1, bits, type->format), "\"");
    default:
        return number_put_unsigned(at, bits);
    }
}

static char *put_json_text(char *at, const char *text, size_t size)
{
    char *end = json_put_string(at, text, size);

    return end ? end : stpcpy(json_put_base64_member(at, text, size), "}");
}

static bool looks_like_formula(const char *text, size_t size)
{
    size_t at = 0;

    while (at < size && text[at] == ' ')
        at++;
    return at < size && strchr("=+-@\t\r\n", text[at]);
}

/* Semicolons and tabs are quoted too, since some spreadsheets split on them. */
static bool needs_quotes(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == ',' || text[i] == '"' || text[i] == ';')
            return true;
    return !size;
}

static char *put_csv_text(char *at, const char *text, size_t size)
{
    bool quoted = needs_quotes(text, size);

    *at = '"';
    at += quoted;
    *at = '\'';
    at += looks_like_formula(text, size);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"')
            *at++ = '"';
        *at++ = text[i];
    }
    *at = '"';
    return at + quoted;
}

/* Writes the value and a comma, or returns NULL for a bool that is neither true nor false. */
static inline char *put_value(char *at, const struct field *field, const char *data, bool csv)
{
    if (field->type.kind == KIND_TEXT)
        at = (csv ? put_csv_text : put_json_text)(at, data, strnlen(data, field->width));
    else if (field->type.kind == KIND_BOOL && (unsigned char)*data > 1)
        return NULL;
    else
        at = put_number(at, &field->type, load(data, field->width), csv);
    *at = ',';
    return at + 1;
}

static char *put_brackets(char *at, char bracket, unsigned count)
{
    while (count--)
        *at++ = bracket;
    return at;
}

static char *put_array(char *at, const struct field *field, const char *data, bool csv)
{
    unsigned edges = csv ? 0 : field->rank;

    for (size_t i = 1; i <= field->count; i++, data += field->width) {
        at = put_value(put_brackets(at, '[', edges), field, data, csv);
        if (!at)
            return NULL;
        edges = csv ? 0 : field_edges(field, i);
        at = put_brackets(at - 1, ']', edges);
        *at++ = ',';
    }
    return at;
}

static char *put_key(char *at, const struct field *field)
{
    *at++ = '"';
    if (field->name_size <= 16)
        memcpy(at, field->name, 16);
    else
        memcpy(at, field->name, LAYOUT_NAME);
    return mempcpy(at + field->name_size, "\":", 2);
}

size_t record_room(const struct layout *layout)
{
    size_t room = NUMBER_ROOM;

    /* Even a number's text is within what a string of its size may take. */
    for (const struct field *field = layout->fields; field < layout->fields + layout->count;
         field++)
        room += LAYOUT_NAME + 3 + field->count * (JSON_ROOM(field->width) + 2 * field->rank + 2);
    return room;
}

char *record_put(char *out, struct framing framing, const char *record, size_t size,
                 struct problem *problem)
{
    const struct layout layout = *framing.layout;
    bool csv = framing.format == FORMAT_CSV;

    if (size != layout.size) {
        problem_set(problem,
                    "a message has %zu bytes but the struct has %zu; check the layout, or look "
                    "with 'emberq peek --format jsonl'",
                    size, layout.size);
        return NULL;
    }
    *out = '{';
    out += !csv;
    for (const struct field *field = layout.fields; field < layout.fields + layout.count; field++) {
        if (!csv)
            out = put_key(out, field);
        out = field->rank ? put_array(out, field, record + field->offset, csv)
                          : put_value(out, field, record + field->offset, csv);
        if (!out) {
            problem_set(
                problem,
                "the bool '%s' is neither 0 nor 1; check the layout, or declare it as uint8_t",
                field->name);
            return NULL;
        }
    }
    out[-1] = '}'; /* over the last comma */
    out[-csv] = '\n';
    return out + !csv;
}

/* Named as C would: "id", "matrix[1][2]", "corner[0].x". */
static void write_column(const struct field *field, size_t index, struct buffer *out)
{
    size_t stride = field->count;

    buffer_add_text(out, field->name);
    for (unsigned level = 0; level < field->rank; level++, index %= stride) {
        stride /= field->shape[level];
        if (field->type.lanes && level + 1 == field->rank)
            buffer_printf(out, ".%c", "xyzw"[index]);
        else
            buffer_printf(out, "[%zu]", index / stride);
    }
    buffer_add_char(out, ',');
}

void record_write_header(const struct layout *layout, struct buffer *out)
{
    for (size_t i = 0; i < layout->count; i++)
        for (size_t index = 0; index < layout->fields[i].count; index++)
            write_column(&layout->fields[i], index, out);
    if (!out->failed)
        out->data[out->size - 1] = '\n';
}
