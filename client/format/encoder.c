#include "format/encoder.h"

#include <endian.h>

#include "format/json.h"
#include "format/number.h"
#include "format/record.h"
#include "format/utf8.h"

static void encode_terminated(const emberq_message *message, char end, struct buffer *out)
{
    char *room = buffer_room(out, message->size + 1);

    if (room) {
        *(char *)mempcpy(room, message->data, message->size) = end;
        out->size += message->size + 1;
    }
}

static void encode_framed(const emberq_message *message, struct buffer *out)
{
    uint32_t length = htole32((uint32_t)message->size);

    buffer_add(out, &length, sizeof length);
    buffer_add(out, message->data, message->size);
}

static void encode_jsonl(const emberq_message *message, struct buffer *out)
{
    char digits[NUMBER_ROOM];

    if (utf8_is_text(message->data, message->size)) {
        buffer_add_text(out, "{\"data\":");
        json_write_string(out, message->data, message->size);
    } else {
        json_write_base64_member(out, message->data, message->size);
    }
    buffer_add_text(out, ",\"deliveries\":");
    buffer_add(out, digits, (size_t)(number_put_unsigned(digits, message->deliveries) - digits));
    buffer_add_text(out, "}\n");
}

void encode_header(const struct framing *framing, struct buffer *out)
{
    if (framing->format == FORMAT_CSV)
        record_write_header(framing->layout, out);
}

bool encode_message(const struct framing *framing, const emberq_message *message,
                    struct buffer *out, struct problem *problem)
{
    size_t start = out->size;
    bool encoded = true;

    switch (framing->format) {
    case FORMAT_LINES:
        encode_terminated(message, '\n', out);
        break;
    case FORMAT_NUL:
        encode_terminated(message, '\0', out);
        break;
    case FORMAT_RAW:
        buffer_add(out, message->data, message->size);
        break;
    case FORMAT_FRAMED:
        encode_framed(message, out);
        break;
    case FORMAT_JSONL:
        encode_jsonl(message, out);
        break;
    case FORMAT_STRUCT:
    case FORMAT_CSV:
        encoded = record_write(framing, message->data, message->size, out, problem);
        break;
    }
    if (out->failed)
        encoded = FAIL(problem, "out of memory for a message of %zu bytes", message->size);
    if (!encoded)
        out->size = start;
    return encoded;
}
