#include "log/text.h"

#include <stdbool.h>
#include <string.h>

#include <emberq/detail/log_format.h>

#include "log/digits.h"

#define HAS_FLAG(conversion, letter) (((conversion)->flags & EMBERQ_LOG_FLAG(letter)) != 0)

typedef struct emberq_log_conversion conversion;

/* A value's text, in the order in which it comes. */
struct parts {
    char prefix[4]; /* a sign, and "0x" */
    size_t prefix_size;
    size_t zeros;
    const char *body;
    size_t body_size;
    bool takes_zeros; /* in place of spaces, with the flag */
};

static size_t room_for(const struct log_text *text, size_t size)
{
    size_t room = LOG_TEXT_MAX + 1 - text->size;

    return size < room ? size : room;
}

void log_text_add(struct log_text *text, const char *data, size_t size)
{
    size = room_for(text, size);
    memcpy(text->data + text->size, data, size);
    text->size += size;
}

static void repeat(struct log_text *text, char byte, size_t count)
{
    for (count = room_for(text, count); count; count--)
        text->data[text->size++] = byte;
}

void log_text_end(struct log_text *text)
{
    if (text->size > LOG_TEXT_MAX) {
        text->size = LOG_TEXT_MAX - 3;
        repeat(text, '.', 3);
    }
    text->data[text->size] = '\0';
}

static void put_parts(struct log_text *text, const conversion *how, const struct parts *parts)
{
    size_t size = parts->prefix_size + parts->zeros + parts->body_size;
    size_t spare = (size_t)how->width > size ? (size_t)how->width - size : 0;
    size_t after = HAS_FLAG(how, '-') ? spare : 0;
    size_t zeros = HAS_FLAG(how, '0') && parts->takes_zeros ? spare - after : 0;

    if (size + spare > parts->body_size) {
        repeat(text, ' ', spare - after - zeros);
        log_text_add(text, parts->prefix, parts->prefix_size);
        repeat(text, '0', parts->zeros + zeros);
    }
    log_text_add(text, parts->body, parts->body_size);
    repeat(text, ' ', after);
}

static void put_words(struct log_text *text, const conversion *how, const char *words, size_t size)
{
    put_parts(text, how, &(struct parts){.body = words, .body_size = size});
}

static void add_sign(struct parts *parts, const conversion *how, bool is_negative)
{
    if (is_negative || HAS_FLAG(how, '+') || HAS_FLAG(how, ' '))
        parts->prefix[parts->prefix_size++] = (char)(is_negative          ? '-'
                                                     : HAS_FLAG(how, '+') ? '+'
                                                                          : ' ');
}

static void add_hex_prefix(struct parts *parts, bool is_upper)
{
    parts->prefix[parts->prefix_size++] = '0';
    parts->prefix[parts->prefix_size++] = is_upper ? 'X' : 'x';
}

static void capitalize(char *letters, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (letters[i] >= 'a' && letters[i] <= 'z')
            letters[i] -= 'a' - 'A';
}

static void put_integer(struct log_text *text, const conversion *how, uint64_t value)
{
    bool is_signed = how->letter == 'd' || how->letter == 'i';
    unsigned base = is_signed || how->letter == 'u' ? 10 : how->letter == 'o' ? 8 : 16;
    uint64_t mask = UINT64_MAX >> (64 - how->bits);
    bool is_negative = is_signed && value >> (how->bits - 1) & 1;
    size_t least = how->precision < 0 ? 1 : (size_t)how->precision;
    char digits[DIGITS_OF_WORD];
    char *first =
        digits_of_word(digits + sizeof digits, (is_negative ? -value : value) & mask, base);
    struct parts parts = {.body = first,
                          .body_size = (size_t)(digits + sizeof digits - first),
                          .takes_zeros = how->precision < 0};

    parts.zeros = least > parts.body_size ? least - parts.body_size : 0;
    if (is_signed || how->letter == 'p')
        add_sign(&parts, how, is_negative);
    if (HAS_FLAG(how, '#') && base == 8 && !parts.zeros)
        parts.zeros = 1;
    if (HAS_FLAG(how, '#') && base == 16 && parts.body_size)
        add_hex_prefix(&parts, how->letter == 'X');
    if (how->letter == 'X')
        capitalize(first, parts.body_size);
    put_parts(text, how, &parts);
}

static void put_real(struct log_text *text, const conversion *how, uint64_t bits)
{
    char digits[DIGITS_OF_REAL];
    char letter = (char)(how->letter | 0x20);
    bool is_finite = (bits >> 52 & 0x7ff) != 0x7ff;
    struct parts parts = {.body = digits, .takes_zeros = is_finite};

    add_sign(&parts, how, bits >> 63);
    parts.body_size =
        digits_of_real(digits, bits << 1 >> 1, letter, how->precision, HAS_FLAG(how, '#'));
    if (letter != how->letter)
        capitalize(digits, parts.body_size);
    if (letter == 'a' && is_finite && parts.body_size) {
        add_hex_prefix(&parts, letter != how->letter);
        parts.body += 2;
        parts.body_size -= 2;
    }
    put_parts(text, how, &parts);
}

static void put_string(struct log_text *text, const conversion *how, const struct log_value *value)
{
    char cut[EMBERQ_LOG_MOST_TEXT + sizeof "..."];
    size_t size = how->precision >= 0 && (size_t)how->precision < value->bits
                      ? (size_t)how->precision
                      : value->bits;

    if (size <= EMBERQ_LOG_MOST_TEXT) {
        put_words(text, how, value->text, size);
        return;
    }
    memcpy(mempcpy(cut, value->text, EMBERQ_LOG_MOST_TEXT), "...", sizeof "...");
    put_words(text, how, cut, sizeof cut - 1);
}

static enum emberq_log_kind kind_for(char letter)
{
    switch (letter) {
    case 'c':
    case 'd':
    case 'i':
    case 'o':
    case 'p':
    case 'u':
    case 'x':
    case 'X':
        return EMBERQ_LOG_INTEGER;
    case 'a':
    case 'A':
    case 'e':
    case 'E':
    case 'f':
    case 'F':
    case 'g':
    case 'G':
        return EMBERQ_LOG_REAL;
    default:
        return letter == 's' ? EMBERQ_LOG_TEXT : EMBERQ_LOG_ABSENT;
    }
}

/* A value of another kind than the format's is shown as what it is. */
static void adapt(conversion *how, enum emberq_log_kind kind)
{
    if (kind == kind_for(how->letter))
        return;
    if (kind == EMBERQ_LOG_INTEGER)
        how->letter = how->letter == 's' ? 'p' : 'd';
    else
        how->letter = kind == EMBERQ_LOG_REAL ? 'g' : 's';
    how->precision = EMBERQ_LOG_UNSET;
    how->bits = 64;
}

static void put_value(struct log_text *text, conversion how, const struct log_value *value)
{
    const char *null = how.letter == 's' ? "(null)" : "(nil)";

    adapt(&how, value->kind);
    if (value->kind == EMBERQ_LOG_TEXT) {
        put_string(text, &how, value);
    } else if (value->kind == EMBERQ_LOG_REAL) {
        put_real(text, &how, value->bits);
    } else if (how.letter == 'c') {
        put_words(text, &how, &(char){(char)value->bits}, 1);
    } else if (how.letter == 'p' && !value->bits) {
        put_words(text, &how, null, strlen(null));
    } else {
        how.flags |= how.letter == 'p' ? EMBERQ_LOG_FLAG('#') : 0;
        how.bits = how.letter == 'p' ? 64 : how.bits;
        put_integer(text, &how, value->bits);
    }
}

static int starred(const struct log_value *value)
{
    int number = value->kind == EMBERQ_LOG_INTEGER ? (int)value->bits : 0;

    return number > EMBERQ_LOG_WIDEST    ? EMBERQ_LOG_WIDEST
           : number < -EMBERQ_LOG_WIDEST ? -EMBERQ_LOG_WIDEST
                                         : number;
}

/* With the values for its stars, and then its own. */
static void convert(struct log_text *text, conversion how, const struct log_value *values)
{
    if (how.width == EMBERQ_LOG_STARRED)
        how.width = starred(values++);
    if (how.width < 0) {
        how.width = -how.width;
        how.flags |= EMBERQ_LOG_FLAG('-');
    }
    if (how.precision == EMBERQ_LOG_STARRED)
        how.precision = starred(values++);
    put_value(text, how, values);
}

void log_text_format(struct log_text *text, const char *format, const struct log_value *values,
                     size_t count)
{
    for (size_t next = 0; text->size <= LOG_TEXT_MAX;) {
        const char *start = strchrnul(format, '%');
        conversion how;

        log_text_add(text, format, (size_t)(start - format));
        if (!*start)
            return;
        format = emberq_log_read_conversion(start + 1, &how);

        size_t needs = (size_t)emberq_log_values_for(&how);

        if (how.letter == '%')
            repeat(text, '%', 1);
        else if (kind_for(how.letter) != EMBERQ_LOG_ABSENT && next + needs <= count)
            convert(text, how, values + next);
        else
            log_text_add(text, start, (size_t)(format - start));
        next += needs;
    }
}
