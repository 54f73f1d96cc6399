/* Prints structs as JSON and CSV. This is the inner loop of `pop --struct`. */
#include "format/record.h"

#include <endian.h>

#include "format/utf8.h"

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

static void write_json_text(struct buffer *out, const char *text, size_t size)
{
    if (utf8_is_text(text, size)) {
        json_write_string(out, text, size);
    } else {
        json_write_base64_member(out, text, size);
        buffer_add_char(out, '}');
    }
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

static void write_csv_text(struct buffer *out, const char *text, size_t size)
{
    bool quoted = needs_quotes(text, size);
    char *at = buffer_room(out, 2 * size + 3);

    if (!at)
        return;
    if (quoted)
        *at++ = '"';
    if (looks_like_formula(text, size))
        *at++ = '\'';
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"' && quoted)
            *at++ = '"';
        *at++ = text[i];
    }
    if (quoted)
        *at++ = '"';
    out->size = (size_t)(at - out->data);
}

static bool write_value(const struct field *field, const char *data, bool csv, struct buffer *out,
                        struct problem *problem)
{
    if (field->type.kind == KIND_TEXT) {
        (csv ? write_csv_text : write_json_text)(out, data, strnlen(data, field->width));
        return true;
    }

    uint64_t bits = load(data, field->width);
    char *at = buffer_room(out, NUMBER_ROOM);

    if (field->type.kind == KIND_BOOL && bits > 1)
        return FAIL(problem, "the bool '%s' holds %u; check the layout, or declare it as uint8_t",
                    field->name, (unsigned)bits);
    if (at)
        out->size = (size_t)(put_number(at, &field->type, bits, csv) - out->data);
    return true;
}

/* Writes a bracket for each of the field's arrays that has an edge before value `index`. */
static void write_brackets(const struct field *field, size_t index, char bracket,
                           struct buffer *out)
{
    for (unsigned level = field->rank; level-- && index % field->shape[level] == 0;) {
        index /= field->shape[level];
        buffer_add_char(out, bracket);
    }
}

static void write_key(const struct field *field, struct buffer *out)
{
    char *at = buffer_room(out, LAYOUT_NAME + 3);

    if (!at)
        return;
    *at++ = '"';
    memcpy(at, field->name, LAYOUT_NAME);
    at[field->name_size] = '"';
    at[field->name_size + 1] = ':';
    out->size += field->name_size + 3;
}

/* Every value is followed by a comma, and the caller replaces the last. */
static bool write_field(const struct field *field, const char *record, bool csv, struct buffer *out,
                        struct problem *problem)
{
    bool nested = field->rank && !csv;

    if (!csv)
        write_key(field, out);
    for (size_t i = 0; i < field->count; i++) {
        if (nested)
            write_brackets(field, i, '[', out);
        if (!write_value(field, record + field->offset + i * field->width, csv, out, problem))
            return false;
        if (nested)
            write_brackets(field, i + 1, ']', out);
        buffer_add_char(out, ',');
    }
    return true;
}

static void end_line(struct buffer *out, bool csv)
{
    out->size -= !out->failed;
    if (!csv)
        buffer_add_char(out, '}');
    buffer_add_char(out, '\n');
}

bool record_write(const struct framing *framing, const char *record, size_t size,
                  struct buffer *out, struct problem *problem)
{
    const struct layout *layout = framing->layout;
    bool csv = framing->format == FORMAT_CSV;

    if (size != layout->size)
        return FAIL(problem,
                    "a message has %zu bytes but the struct has %zu; check the layout, or look "
                    "with 'emberq peek --format jsonl'",
                    size, layout->size);
    if (!csv)
        buffer_add_char(out, '{');
    for (size_t i = 0; i < layout->count; i++)
        if (!write_field(&layout->fields[i], record, csv, out, problem))
            return false;
    end_line(out, csv);
    return true;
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
    end_line(out, true);
}
