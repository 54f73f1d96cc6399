#include "fuzz/decoding.h"

#include "format/encoder.h"
#include "fuzz/fuzz.h"

#define BATCH 3

static void take_all(struct decoder *decoder, struct buffer *framed)
{
    emberq_slice messages[BATCH];

    for (size_t count; (count = decoder_take(decoder, messages, BATCH));) {
        for (size_t i = 0; i < count; i++) {
            uint32_t size = messages[i].size;

            REQUIRE(messages[i].size <= decoder->limit && (size || !decoder->skip_empty));
            buffer_add(framed, &size, sizeof size);
            buffer_add(framed, messages[i].data, size);
        }
    }
}

bool decode_all(struct decoder fresh, const void *data, size_t size, size_t piece,
                struct buffer *framed)
{
    for (size_t done = 0, length; !fresh.ended && !fresh.failed; done += length) {
        char *room = decoder_room(&fresh, &length);

        REQUIRE(room);
        length = length < piece ? length : piece;
        length = length < size - done ? length : size - done;
        if (length)
            memcpy(room, (const char *)data + done, length);
        decoder_add(&fresh, length);
        take_all(&fresh, framed);
    }
    REQUIRE(!fresh.failed || fresh.problem.text[0]);
    decoder_free(&fresh);
    return !fresh.failed;
}

bool encode_all(const struct framing *framing, const struct buffer *framed, struct buffer *out)
{
    struct problem problem;
    uint32_t size;

    encode_header(framing, out);
    for (size_t at = 0; at < framed->size; at += sizeof size + size) {
        memcpy(&size, framed->data + at, sizeof size);

        emberq_message message = {framed->data + at + sizeof size, size, .deliveries = 1};

        if (!encode_message(framing, &message, out, &problem))
            return false;
    }
    return true;
}

void decode_both_ways(struct decoder fresh, const void *data, size_t size, size_t piece,
                      struct buffer *framed)
{
    struct buffer in_pieces = {0};
    bool accepted = decode_all(fresh, data, size, SIZE_MAX, framed);

    REQUIRE(decode_all(fresh, data, size, piece, &in_pieces) == accepted);
    REQUIRE(buffers_are_equal(framed, &in_pieces));
    buffer_free(&in_pieces);
}

bool buffers_are_equal(const struct buffer *a, const struct buffer *b)
{
    return a->size == b->size && (!a->size || !memcmp(a->data, b->data, a->size));
}
