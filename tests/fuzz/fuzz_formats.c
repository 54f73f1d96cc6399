/*
 * What `emberq push` reads. The first byte chooses the format, the second the other settings.
 * Whatever messages come of it must survive a dump and restore in both lossless formats.
 */
#include "common/units.h"
#include "fuzz/decoding.h"
#include "fuzz/fuzz.h"

static void dump_and_restore(enum format format, const struct buffer *messages, size_t limit)
{
    struct decoder decoder = {{.format = format}, .limit = limit};
    struct buffer dump = {0};
    struct buffer restored = {0};

    REQUIRE(encode_all(&decoder.framing, messages, &dump));
    REQUIRE(decode_all(decoder, dump.data, dump.size, SIZE_MAX, &restored));
    REQUIRE(buffers_are_equal(messages, &restored));
    buffer_free(&dump);
    buffer_free(&restored);
}

/* The same bytes as a word of the command line. */
static void read_as_argument(struct decoder decoder, const uint8_t *data, size_t size)
{
    char *word = strndup((const char *)data, size);
    emberq_slice message;
    uint64_t number;
    int64_t duration;

    REQUIRE(word);
    units_parse_count(word, &number);
    REQUIRE(!units_parse_duration(word, &duration) || duration >= 0);
    if (units_parse_size(word, &number))
        REQUIRE(units_parse_size(units_size(number).text, &(uint64_t){0}));
    REQUIRE(!decoder_take_argument(&decoder, word, &message) || message.size <= decoder.limit);
    decoder_free(&decoder);
    free(word);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;

    struct decoder decoder = {
        .framing.format = data[0] % (FORMAT_JSONL + 1),
        .limit = (size_t[]){4096, 40, 7, 1}[data[1] / 2 % 4],
        .skip_empty = data[1] % 2,
    };
    struct buffer messages = {0};

    decode_both_ways(decoder, data + 2, size - 2, 1 + data[1] / 8, &messages);
    dump_and_restore(FORMAT_JSONL, &messages, decoder.limit);
    dump_and_restore(FORMAT_FRAMED, &messages, decoder.limit);
    buffer_free(&messages);
    read_as_argument(decoder, data + 2, size - 2);
    return 0;
}
