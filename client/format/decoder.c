#include "format/decoder.h"

#include <endian.h>
#include <inttypes.h>

#include "cstruct/layout.h"
#include "format/json.h"
#include "format/record.h"
#include "format/split.h"
#include "format/utf8.h"

#define READ_SIZE ((size_t)128 * 1024)
#define READ_ALIGNMENT 64
#define RECORDS_SIZE ((size_t)256 * 1024)

#define RAISE_LIMIT "'emberq create --max-message' makes a queue with a higher one"

static bool is_json(const struct decoder *decoder)
{
    return decoder->framing.format == FORMAT_JSONL || decoder->framing.format == FORMAT_STRUCT;
}

static bool is_text(const struct decoder *decoder)
{
    return decoder->framing.format == FORMAT_LINES || decoder->framing.format >= FORMAT_JSONL;
}

/* Blames the piece of input that is being taken. */
static bool fail_here(struct decoder *decoder, const char *piece)
{
    problem_locate(&decoder->problem, "%s %" PRIu64, piece, decoder->taken + 1);
    decoder->failed = true;
    return false;
}

static bool fail(struct decoder *decoder)
{
    return fail_here(decoder, is_text(decoder) ? "line" : "message");
}

static bool too_long(struct decoder *decoder)
{
    if (decoder->record_size)
        return FAIL(&decoder->problem,
                    "it has over %zu bytes, and the queue's records have %zu; check the --format",
                    decoder->limit, decoder->record_size);
    return FAIL(&decoder->problem, "longer than the queue's limit of %zu bytes; " RAISE_LIMIT,
                decoder->limit);
}

/* JSON Lines */

struct envelope {
    struct json_text payload;
    bool has_payload;
    bool has_deliveries;
};

static bool read_envelope_member(void *context, struct json *json, struct json_text key)
{
    struct envelope *envelope = context;
    bool is_data = json_text_is(key, "data");
    struct json_text ignored;

    if (json_text_is(key, "deliveries")) {
        if (envelope->has_deliveries)
            return FAIL(json->problem, "\"deliveries\" is there twice; keep one");
        envelope->has_deliveries = true;
        return json_read_number(json, &ignored);
    }
    if (!is_data && !json_text_is(key, "base64"))
        return FAIL(json->problem,
                    "unknown key \"%.*s\"; use \"data\" or \"base64\", or --format lines to "
                    "push the JSON itself",
                    problem_excerpt(key.size), key.data);
    if (envelope->has_payload)
        return FAIL(json->problem, "more than one \"data\" or \"base64\"; keep one");
    envelope->has_payload = true;
    return (is_data ? json_read_string : json_read_base64)(json, &envelope->payload);
}

static bool read_envelope(struct json *json, emberq_slice *message)
{
    struct envelope envelope = {0};

    if (!json_read_line(json, read_envelope_member, &envelope))
        return false;
    *message = (emberq_slice){envelope.payload.data, envelope.payload.size};
    return envelope.has_payload || FAIL(json->problem, "the object needs \"data\" or \"base64\"");
}

/* Sizes `records` once, so that no struct moves while a batch points at it. */
static char *next_record(struct decoder *decoder)
{
    size_t size = decoder->framing.layout->size;
    struct buffer *records = &decoder->records;

    if (size > decoder->limit)
        problem_set(&decoder->problem,
                    "the struct is longer than the queue's limit of %zu bytes; " RAISE_LIMIT,
                    decoder->limit);
    else if (!records->data && !buffer_room(records, RECORDS_SIZE + size))
        problem_set(&decoder->problem, "out of memory");
    else
        return records->data + records->size;
    return NULL;
}

static emberq_slice keep_record(struct decoder *decoder, const char *record)
{
    decoder->records.size += decoder->framing.layout->size;
    return (emberq_slice){record, decoder->framing.layout->size};
}

static bool read_struct(struct decoder *decoder, struct json *json, emberq_slice *message)
{
    char *record = next_record(decoder);

    if (!record || !record_read(decoder->framing.layout, json, record))
        return false;
    *message = keep_record(decoder, record);
    return true;
}

static bool decode_json(struct decoder *decoder, struct json *json, emberq_slice *message)
{
    return decoder->framing.layout ? read_struct(decoder, json, message)
                                   : read_envelope(json, message);
}

/* Text */

/* The encoding that a BOM names, unless that is UTF-8. */
static const char *wide_encoding(const char *text, size_t size)
{
    if (size >= 4 && (!memcmp(text, "\xff\xfe\0\0", 4) || !memcmp(text, "\0\0\xfe\xff", 4)))
        return "UTF-32";
    if (size >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
        return "UTF-16";
    return NULL;
}

static bool starts_with_bom(const char *text, size_t size)
{
    return size >= 3 && !memcmp(text, UTF8_BOM, 3);
}

/* Looks no further than the first line, which a slow writer may not follow up for a long time. */
static bool sniff_encoding(struct decoder *decoder)
{
    const char *text = decoder->input.data;
    size_t size = decoder->input.size < 4 ? decoder->input.size : 4;

    if (!memchr(text, '\n', size) && size < 4 && !decoder->ended)
        return false;

    const char *encoding = wide_encoding(text, size);

    if (encoding) {
        problem_set(&decoder->problem,
                    "the input is %s; convert it with 'iconv -f %s -t UTF-8', or choose a "
                    "--format for bytes",
                    encoding, encoding);
        return fail(decoder);
    }
    decoder->start = starts_with_bom(text, size) ? 3 : 0;
    decoder->sniffed = true;
    return true;
}

/* Framing. Each `cut` finds the next piece, or returns false if it is incomplete or bad. */

static size_t longest_piece(const struct decoder *decoder)
{
    if (decoder->framing.layout)
        return record_longest_text(decoder->framing.layout);
    /* A line may still have its CR. */
    return is_json(decoder) ? JSON_GROWTH * decoder->limit + JSON_SLACK : decoder->limit + 1;
}

static bool overlong_piece(struct decoder *decoder)
{
    if (decoder->framing.layout)
        problem_set(&decoder->problem, "over %zu bytes is too long; give one object a line",
                    longest_piece(decoder));
    else
        too_long(decoder);
    return fail(decoder);
}

static char terminator_of(const struct decoder *decoder)
{
    return decoder->framing.format == FORMAT_NUL ? '\0' : '\n';
}

/* A CR within a line is data, but text that has CRs and no LF at all was meant as many lines. */
static bool has_cr_line_ends(const struct decoder *decoder, const char *text, size_t size)
{
    return decoder->framing.format == FORMAT_LINES && !decoder->taken && size &&
           memchr(text, '\r', size - 1) && !memchr(text, '\0', size);
}

static bool refuse_cr_line_ends(struct decoder *decoder)
{
    problem_set(&decoder->problem, "a lone CR ends no line; convert the input with tr '\\r' '\\n', "
                                   "or push it as one message with --format raw");
    return fail(decoder);
}

static bool cut_terminated(struct decoder *decoder, size_t left, struct json_text *piece)
{
    char terminator = terminator_of(decoder);
    size_t longest = longest_piece(decoder);
    char *end = memchr(piece->data + decoder->searched, terminator, left - decoder->searched);

    piece->size = end ? (size_t)(end - piece->data) : left;
    if (piece->size > longest)
        return has_cr_line_ends(decoder, piece->data, longest) ? refuse_cr_line_ends(decoder)
                                                               : overlong_piece(decoder);
    if (!end && (!decoder->ended || !left)) {
        decoder->searched = left;
        return false;
    }
    if (!end && has_cr_line_ends(decoder, piece->data, left))
        return refuse_cr_line_ends(decoder);
    decoder->searched = 0;
    decoder->start += piece->size + (end != NULL);
    if (end && terminator && piece->size && end[-1] == '\r')
        piece->size--;
    return true;
}

static bool cut_raw(struct decoder *decoder, size_t left, struct json_text *piece)
{
    if (left > decoder->limit)
        return overlong_piece(decoder);
    if (!decoder->ended || decoder->taken)
        return false;
    piece->size = left;
    decoder->start += left;
    return true;
}

static bool cut_framed(struct decoder *decoder, size_t left, struct json_text *piece)
{
    uint32_t length = 0;

    if (left >= sizeof length)
        memcpy(&length, piece->data, sizeof length);
    piece->size = le32toh(length);
    if (decoder->record_size && piece->size > decoder->limit) {
        problem_set(&decoder->problem,
                    "its length is %zu bytes, and the queue's records have %zu; check that lengths "
                    "are 4 bytes, little-endian",
                    piece->size, decoder->record_size);
        return fail(decoder);
    }
    if (piece->size > decoder->limit) {
        problem_set(&decoder->problem,
                    "its length of %zu is over the queue's limit of %zu bytes; check that lengths "
                    "are 4 bytes, little-endian, or else " RAISE_LIMIT,
                    piece->size, decoder->limit);
        return fail(decoder);
    }
    if (left >= sizeof length + piece->size) {
        piece->data += sizeof length;
        decoder->start += sizeof length + piece->size;
        return true;
    }
    if (!decoder->ended || !left)
        return false;
    problem_set(&decoder->problem,
                "the input is cut short, %zu bytes into this frame; check what wrote it", left);
    return fail(decoder);
}

static bool cut(struct decoder *decoder, struct json_text *piece)
{
    size_t left = decoder->input.size - decoder->start;

    piece->data = decoder->input.data + decoder->start;
    if (decoder->framing.format == FORMAT_RAW)
        return cut_raw(decoder, left, piece);
    if (decoder->framing.format == FORMAT_FRAMED)
        return cut_framed(decoder, left, piece);
    return cut_terminated(decoder, left, piece);
}

/* Takes the bulk of plain lines. A long one that is still arriving is not searched again. */
static size_t take_quickly(struct decoder *decoder, emberq_slice *messages, size_t capacity)
{
    struct split split = {
        .at = decoder->input.data + decoder->start,
        .end = decoder->input.data + decoder->input.size,
        .terminator = terminator_of(decoder),
        .limit = decoder->limit,
        .skip_empty = decoder->skip_empty,
    };

    if (decoder->framing.format > FORMAT_NUL || decoder->searched > READ_SIZE)
        return 0;

    size_t count = split_messages(&split, messages, capacity);

    if (split.cut)
        decoder->searched = 0;
    decoder->taken += split.cut;
    decoder->start = (size_t)(split.at - decoder->input.data);
    return count;
}

static size_t take_rows(struct decoder *decoder, emberq_slice *messages, size_t capacity)
{
    const char *at = decoder->input.data + decoder->start;
    const char *end = decoder->input.data + decoder->input.size;
    size_t count = 0;

    while (count < capacity && decoder->records.size < RECORDS_SIZE) {
        char *record = next_record(decoder);
        enum sheet_outcome outcome = record
                                         ? sheet_read(&decoder->sheet, &decoder->framing, &at, end,
                                                      decoder->ended, record, &decoder->problem)
                                         : SHEET_BAD;

        decoder->failed = outcome == SHEET_BAD;
        if (outcome != SHEET_RECORD)
            break;
        messages[count++] = keep_record(decoder, record);
    }
    decoder->start = (size_t)(at - decoder->input.data);
    return count;
}

size_t decoder_take(struct decoder *decoder, emberq_slice *messages, size_t capacity)
{
    struct json_text piece = {0};
    size_t count;

    if (decoder->failed || !decoder->input.data ||
        (is_text(decoder) && !decoder->sniffed && !sniff_encoding(decoder)))
        return 0;
    decoder->records.size = 0;
    if (decoder->framing.format == FORMAT_CSV)
        return take_rows(decoder, messages, capacity);
    count = take_quickly(decoder, messages, capacity);
    for (; count < capacity && decoder->records.size < RECORDS_SIZE && cut(decoder, &piece);
         decoder->taken++) {
        emberq_slice message = {piece.data, piece.size};
        bool decoded = true;

        if (is_json(decoder)) {
            struct json json = {piece.data, piece.data + piece.size, &decoder->problem};

            /* Files that were joined with cat each bring their own. */
            json.at += starts_with_bom(piece.data, piece.size) ? 3 : 0;
            if (json_peek(&json) < 0)
                continue;
            decoded = decode_json(decoder, &json, &message);
        }
        if (!decoded || (message.size > decoder->limit && !too_long(decoder))) {
            fail(decoder);
            break;
        }
        if (message.size || !decoder->skip_empty)
            messages[count++] = message;
    }
    return count;
}

bool decoder_take_argument(struct decoder *decoder, char *argument, emberq_slice *message)
{
    struct json json = {argument, argument + strlen(argument), &decoder->problem};

    *message = (emberq_slice){argument, strlen(argument)};
    decoder->records.size = 0;
    if ((is_json(decoder) && !decode_json(decoder, &json, message)) ||
        (message->size > decoder->limit && !too_long(decoder)))
        return fail_here(decoder, "message");
    decoder->taken++;
    return true;
}

char *decoder_room(struct decoder *decoder, size_t *size)
{
    struct buffer *input = &decoder->input;

    /* What is left moves to the front. The kernel copies to an aligned place much faster. */
    if (decoder->start >= READ_ALIGNMENT) {
        size_t left = input->size - decoder->start;
        size_t start = -((uintptr_t)input->data + left) % READ_ALIGNMENT;

        memmove(input->data + start, input->data + decoder->start, left);
        input->size = start + left;
        decoder->start = start;
    }

    char *room = buffer_room(input, READ_SIZE);

    if (!room) {
        problem_set(&decoder->problem, "out of memory");
        fail(decoder);
    }
    *size = READ_SIZE;
    return room;
}

void decoder_add(struct decoder *decoder, size_t size)
{
    decoder->input.size += size;
    decoder->ended = !size;
}

void decoder_free(struct decoder *decoder)
{
    buffer_free(&decoder->input);
    buffer_free(&decoder->records);
    sheet_free(&decoder->sheet);
}
