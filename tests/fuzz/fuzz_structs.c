/*
 * --struct. The input is a layout, a '~', and bytes that are read as lines of JSON, as CSV and as
 * a binary struct. Whatever is printed must read back as something that prints the same. The layout
 * is C or a record type's JSON, and must survive being kept as the latter.
 */
#include "cstruct/description.h"
#include "fuzz/decoding.h"
#include "fuzz/fuzz.h"

#define LARGEST 2048

static void check_layout(const struct layout *layout)
{
    size_t end = 0;

    REQUIRE(layout->count && layout->size && layout->size <= LAYOUT_SIZE);
    for (const struct field *field = layout->fields; field < layout->fields + layout->count;
         field++) {
        REQUIRE(field->offset >= end && field->width && field->count);
        end = field->offset + field->width * field->count;
    }
    REQUIRE(end <= layout->size);
}

static void check_description(const struct layout *layout)
{
    struct buffer text = {0}, again = {0};
    struct problem problem;
    struct layout read;

    if (description_write(layout, &text, &problem)) {
        REQUIRE(record_type_verify(text.data, layout->size) == 0);
        REQUIRE(description_read(&read, text.data, &problem));
        REQUIRE(description_write(&read, &again, &problem) && buffers_are_equal(&text, &again));
        layout_free(&read);
    }
    buffer_free(&text);
    buffer_free(&again);
}

/* Returns false for structs that cannot be printed, such as one with a bool of 2. */
static bool print_and_read_back(const struct framing *framing, const struct buffer *structs)
{
    struct decoder decoder = {*framing, .limit = LARGEST};
    struct buffer text = {0}, read = {0}, again = {0};
    bool printed = encode_all(framing, structs, &text);

    if (printed) {
        REQUIRE(decode_all(decoder, text.data, text.size, SIZE_MAX, &read));
        REQUIRE(encode_all(framing, &read, &again) && buffers_are_equal(&text, &again));
    }
    buffer_free(&text);
    buffer_free(&read);
    buffer_free(&again);
    return printed;
}

static void use_layout(const struct framing *framing, const uint8_t *data, size_t size)
{
    struct buffer structs = {0};
    uint32_t length = framing->layout->size;

    decode_both_ways((struct decoder){*framing, .limit = LARGEST}, data, size, 5, &structs);
    REQUIRE(print_and_read_back(framing, &structs));
    structs.size = 0;
    buffer_add(&structs, &length, sizeof length);
    for (size_t i = 0; i < length; i++)
        buffer_add_char(&structs, (char)(i < size ? data[i] : 0));
    print_and_read_back(framing, &structs);
    buffer_free(&structs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *divider = memchr(data, '~', size);
    size_t length = divider ? (size_t)(divider - data) : size;
    char *source = strndup((const char *)data, length);
    struct problem problem = {0};
    struct layout layout;

    REQUIRE(source);
    if (description_or_source_read(&layout, source, &problem)) {
        check_layout(&layout);
        check_description(&layout);
        length += divider != NULL;
        for (enum format format = FORMAT_STRUCT; format <= FORMAT_CSV && layout.size <= LARGEST;
             format++)
            use_layout(&(struct framing){format, .layout = &layout}, data + length, size - length);
        layout_free(&layout);
    } else {
        REQUIRE(problem.text[0]);
    }
    free(source);
    return 0;
}
