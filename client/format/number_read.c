/* Reads JSON numbers. The program never sets a locale, so strtod() reads a point as a point. */
#include "format/number.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static int64_t read_exponent(const char *at, const char *end)
{
    int64_t exponent = 0;
    bool negative = at + 1 < end && at[1] == '-';

    for (; at < end; at++)
        if (isdigit((unsigned char)*at) && exponent < INT32_MAX)
            exponent = exponent * 10 + (*at - '0');
    return negative ? -exponent : exponent;
}

bool number_read_whole(const char *text, size_t size, bool *negative, uint64_t *magnitude)
{
    const char *end = text + size;
    const char *stop = text;

    while (stop < end && tolower((unsigned char)*stop) != 'e')
        stop++;
    *negative = *text == '-';
    *magnitude = 0;
    text += *negative;

    const char *point = memchr(text, '.', (size_t)(stop - text));
    int64_t whole_digits = (point ? point : stop) - text + read_exponent(stop, end);

    for (; text < stop || (*magnitude && whole_digits > 0); text += text < stop) {
        int digit = text < stop ? *text - '0' : 0;

        if (text == point)
            continue;
        if (whole_digits-- <= 0 ? digit != 0
                                : __builtin_mul_overflow(*magnitude, 10, magnitude) ||
                                      __builtin_add_overflow(*magnitude, digit, magnitude))
            return false;
    }
    return true;
}

/* Rounds a double's bits to a narrower format, ties to even. Overflow gives infinity. */
static uint64_t narrow(uint64_t wide, struct float_format format)
{
    uint64_t sign = wide >> 63 ? number_sign_bit(format) : 0;
    uint64_t significand = (wide & ((1ULL << 52) - 1)) | 1ULL << 52;
    int biased = (int)(wide >> 52 & 0x7ff) - 1024 + (1 << (format.exponent_bits - 1));
    int shift = 52 - format.fraction_bits + (biased < 1 ? 1 - biased : 0);

    if (shift > 54)
        return sign;

    uint64_t half = 1ULL << (shift - 1);
    uint64_t bits = (significand + half - 1 + (significand >> shift & 1)) >> shift;

    /* The hidden bit, and a carry out of the fraction, each add one to the exponent. */
    bits += biased < 1 ? 0 : (uint64_t)(biased - 1) << format.fraction_bits;
    return sign | (bits < number_infinity(format) ? bits : number_infinity(format));
}

bool number_read_float(const char *text, struct float_format format, uint64_t *bits)
{
    if (format.fraction_bits == 23) {
        float value = strtof(text, NULL);
        uint32_t word;

        memcpy(&word, &value, sizeof word);
        *bits = word;
    } else {
        double value = strtod(text, NULL);

        memcpy(bits, &value, sizeof *bits);
        if (format.fraction_bits < 52)
            *bits = narrow(*bits, format);
    }
    return number_is_finite(*bits, format);
}
