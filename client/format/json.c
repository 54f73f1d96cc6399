#include "format/json.h"

#include <ctype.h>
#include <stdint.h>

#include "format/base64.h"
#include "format/utf8.h"

/* The short escapes, and what each stands for. */
static const char escape_letters[] = "\"\\bfnrt/";
static const char escaped_bytes[] = "\"\\\b\f\n\r\t/";

int json_peek(struct json *json)
{
    for (; json->at < json->end; json->at++)
        if (*json->at != ' ' && *json->at != '\t' && *json->at != '\r' && *json->at != '\n')
            return (unsigned char)*json->at;
    return -1;
}

bool json_accept(struct json *json, const char *word)
{
    size_t size = strlen(word);

    if (json_peek(json) != word[0] || (size_t)(json->end - json->at) < size ||
        memcmp(json->at, word, size) != 0)
        return false;
    json->at += size;
    return true;
}

bool json_expected(struct json *json, const char *what)
{
    if (json_peek(json) < 0)
        return FAIL(json->problem, "expected %s, but the line ends; keep each object on one line",
                    what);
    return FAIL(json->problem, "expected %s at '%.*s'", what,
                problem_excerpt((size_t)(json->end - json->at)), json->at);
}

/* Reads "\uXXXX". */
static bool read_code_unit(struct json *json, uint32_t *unit)
{
    if (json->end - json->at < 6 || memcmp(json->at, "\\u", 2) != 0)
        return false;
    *unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = (unsigned char)json->at[i];

        if (!isxdigit(digit))
            return false;
        *unit = *unit << 4 | (uint32_t)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    json->at += 6;
    return true;
}

static bool read_escape(struct json *json, char **out)
{
    size_t left = (size_t)(json->end - json->at);
    const char *letter = left > 1 && json->at[1] ? strchr(escape_letters, json->at[1]) : NULL;
    uint32_t code, low;

    if (letter) {
        *(*out)++ = escaped_bytes[letter - escape_letters];
        json->at += 2;
        return true;
    }
    if (!read_code_unit(json, &code))
        return FAIL(json->problem, "bad escape at '%.*s'; a backslash is written \\\\",
                    left < 6 ? (int)left : 6, json->at);
    if (code >= 0xd800 && code < 0xe000) {
        if (code >= 0xdc00 || !read_code_unit(json, &low) || low < 0xdc00 || low >= 0xe000)
            return FAIL(json->problem,
                        "\\u%04x is half of a surrogate pair; use base64 for what is not text",
                        code);
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
    *out = utf8_put(*out, code);
    return true;
}

static bool read_character(struct json *json, char **out)
{
    unsigned char first = (unsigned char)*json->at;
    size_t length = utf8_length(json->at, (size_t)(json->end - json->at));

    if (first < ' ')
        return FAIL(json->problem, "a string holds a control character; write it as \\u%04x",
                    first);
    if (!length)
        return FAIL(json->problem,
                    "byte 0x%02x is not UTF-8; convert the input with iconv, or use base64", first);
    while (length--)
        *(*out)++ = *json->at++;
    return true;
}

bool json_read_string(struct json *json, struct json_text *string)
{
    *string = (struct json_text){json->at, 0};
    if (!json_accept(json, "\""))
        return json_expected(json, "a string in double quotes");

    char *out = string->data = json->at;

    while (json->at < json->end && *json->at != '"')
        if (!(*json->at == '\\' ? read_escape(json, &out) : read_character(json, &out)))
            return false;
    string->size = (size_t)(out - string->data);
    return json_accept(json, "\"") || json_expected(json, "a closing quote");
}

bool json_read_base64(struct json *json, struct json_text *bytes)
{
    return json_read_string(json, bytes) &&
           (base64_decode(bytes->data, &bytes->size) ||
            FAIL(json->problem, "not base64; use A-Z, a-z, 0-9, + and /, with no line breaks"));
}

static bool skip_one_of(struct json *json, const char *set)
{
    bool found = json->at < json->end && *json->at && strchr(set, *json->at);

    json->at += found;
    return found;
}

static size_t skip_digits(struct json *json)
{
    const char *start = json->at;

    while (json->at < json->end && isdigit((unsigned char)*json->at))
        json->at++;
    return (size_t)(json->at - start);
}

static bool skip_number(struct json *json)
{
    skip_one_of(json, "-");

    const char *first = json->at;
    size_t digits = skip_digits(json);

    if (!digits || (digits > 1 && *first == '0') || (skip_one_of(json, ".") && !skip_digits(json)))
        return false;
    if (!skip_one_of(json, "eE"))
        return true;
    skip_one_of(json, "+-");
    return skip_digits(json) > 0;
}

bool json_read_number(struct json *json, struct json_text *number)
{
    json_peek(json);
    *number = (struct json_text){json->at, 0};
    if (!skip_number(json)) {
        json->at = number->data;
        return json_expected(json, "a number");
    }
    number->size = (size_t)(json->at - number->data);
    return true;
}

bool json_read_object(struct json *json, json_member_reader *member, void *context)
{
    struct json_text key;

    if (!json_accept(json, "{"))
        return json_expected(json, "one JSON object a line");
    if (json_accept(json, "}"))
        return true;
    do {
        if (!json_read_string(json, &key) ||
            !(json_accept(json, ":") || json_expected(json, "':'")) || !member(context, json, key))
            return false;
    } while (json_accept(json, ","));
    return json_accept(json, "}") || json_expected(json, "',' or '}'");
}

bool json_read_line(struct json *json, json_member_reader *member, void *context)
{
    if (json_peek(json) == '[')
        return FAIL(json->problem,
                    "this is an array; give one JSON object a line, as jq -c '.[]' does");
    if (!json_read_object(json, member, context))
        return false;
    if (json->end - json->at > 1 && !memcmp(json->at, "\r{", 2))
        return FAIL(json->problem, "a lone CR ends no line; convert the input with tr '\\r' '\\n'");
    return json_peek(json) < 0 || json_expected(json, "the end of the line after the object");
}

static char *put_escape(char *out, unsigned char byte)
{
    const char *known = strchr(escaped_bytes, byte);

    *out++ = '\\';
    if (known) {
        *out++ = escape_letters[known - escaped_bytes];
        return out;
    }
    out = mempcpy(out, "u00", 3);
    *out++ = (char)('0' + (byte >> 4));
    *out++ = "0123456789abcdef"[byte & 15];
    return out;
}

/* Whether all eight bytes are printable ASCII that needs no escape. Any other sets its top bit. */
static bool is_plain(const char *text)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;

    memcpy(&word, text, sizeof word);
    return !((word | (word + ones) | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
              ((word ^ ones * '\\') - ones)) &
             ones * 0x80);
}

size_t json_copy_plain(char *out, const char *text, size_t size)
{
    size_t i = 0;

    for (; i + 8 <= size && is_plain(text + i); i += 8)
        memcpy(out + i, text + i, 8);
    if (!i || size - i >= 8 || !is_plain(text + size - 8))
        return i;
    memcpy(out + size - 8, text + size - 8, 8);
    return size;
}

char *json_put_string(char *out, const char *text, size_t size)
{
    *out++ = '"';

    size_t i = json_copy_plain(out, text, size);

    for (out += i; i < size;) {
        unsigned char byte = (unsigned char)text[i];
        size_t length = 1;

        if (byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\')
            *out++ = (char)byte;
        else if (!byte || !(length = utf8_length(text + i, size - i)))
            return NULL;
        else
            out = length == 1 ? put_escape(out, byte) : mempcpy(out, text + i, length);
        i += length;
    }
    *out++ = '"';
    return out;
}

char *json_put_base64_member(char *out, const void *data, size_t size)
{
    out = base64_put(stpcpy(out, "{\"base64\":\""), data, size);
    *out++ = '"';
    return out;
}
