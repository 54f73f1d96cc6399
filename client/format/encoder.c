#include "format/encoder.h"

#include <endian.h>

#include "format/columns.h"
#include "format/json.h"
#include "format/number.h"
#include "format/record.h"

#define ENVELOPE_ROOM (32 + NUMBER_ROOM)

/* Most lines are so short that a call to memcpy() would cost more than the copy. */
static inline char *put_bytes(char *out, const char *data, size_t size)
{
    if (size > 16 || size < 4)
        return mempcpy(out, data, size);
    if (size >= 8) {
        memcpy(out, data, 8);
        memcpy(out + size - 8, data + size - 8, 8);
    } else {
        memcpy(out, data, 4);
        memcpy(out + size - 4, data + size - 4, 4);
    }
    return out + size;
}

static char *put_jsonl(char *out, const emberq_message *message)
{
    char *end = json_put_string(stpcpy(out, "{\"data\":"), message->data, message->size);

    if (!end)
        end = json_put_base64_member(out, message->data, message->size);
    if (message->deliveries) /* a reply has none */
        end = number_put_unsigned(stpcpy(end, ",\"deliveries\":"), message->deliveries);
    return stpcpy(end, "}\n");
}

static inline __attribute__((always_inline)) char *put_message(char *out, struct framing framing,
                                                               const emberq_message *message,
                                                               struct problem *problem)
{
    uint32_t length = htole32((uint32_t)message->size);

    if (framing.layout)
        return record_put(out, framing, message->data, message->size, problem);
    if (framing.format == FORMAT_JSONL)
        return put_jsonl(out, message);
    if (framing.format == FORMAT_FRAMED)
        out = mempcpy(out, &length, sizeof length);
    out = put_bytes(out, message->data, message->size);
    *out = framing.format == FORMAT_LINES ? '\n' : '\0';
    return out + (framing.format == FORMAT_LINES || framing.format == FORMAT_NUL);
}

void encode_header(const struct framing *framing, struct buffer *out)
{
    if (framing->format == FORMAT_CSV)
        columns_write_header(framing->layout, out);
}

/* It works on locals, which the stores of text cannot be suspected of changing. */
static inline __attribute__((always_inline)) size_t
put_messages(struct framing how, const emberq_message *messages, size_t count, struct buffer *out,
             size_t *ends, struct problem *problem)
{
    size_t growth = how.layout ? 0 : (how.format == FORMAT_JSONL ? JSON_GROWTH : 1);
    size_t extra = how.layout ? record_room(how.layout) : JSON_ROOM(0) + ENVELOPE_ROOM;
    size_t size = out->size;
    size_t done = 0;

    for (; done < count && (size < ENCODE_TARGET || !done); done++) {
        size_t room = growth * messages[done].size + extra;

        if (out->capacity - size <= room && !buffer_grow(out, size - out->size + room)) {
            problem_set(problem, "out of memory for a message of %zu bytes", messages[done].size);
            break;
        }

        char *text = out->data;
        char *end = put_message(text + size, how, &messages[done], problem);

        if (!end)
            break;
        ends[done] = size = (size_t)(end - text);
    }
    out->size = size;
    return done;
}

size_t encode_messages(const struct framing *framing, const emberq_message *messages, size_t count,
                       struct buffer *out, size_t *ends, struct problem *problem)
{
    /* Plain lines get a loop of their own. */
    if (framing->format == FORMAT_LINES && !framing->layout)
        return put_messages((struct framing){.format = FORMAT_LINES}, messages, count, out, ends,
                            problem);
    return put_messages(*framing, messages, count, out, ends, problem);
}

bool encode_message(const struct framing *framing, const emberq_message *message,
                    struct buffer *out, struct problem *problem)
{
    size_t end;

    return encode_messages(framing, message, 1, out, &end, problem);
}
