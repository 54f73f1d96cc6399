/*
 * The C library takes longer over one double than the rest of a line does. Where 128 bits hold the
 * scaled value exactly, as they do for everyday numbers, one division gives the same digits.
 */
#include "log/digits.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_DIGITS 18 /* of which any number fits a word, with one to spare */
#define MOST_FIVES 27  /* 5^27 fits one too */

__extension__ typedef unsigned __int128 uint128;

#define FOUR_POWERS(first) (first), 5 * (first), 25 * (first), 125 * (first)

static const uint64_t fives[MOST_FIVES + 1] = {
    FOUR_POWERS(1ULL),
    FOUR_POWERS(625ULL),
    FOUR_POWERS(390625ULL),
    FOUR_POWERS(244140625ULL),
    FOUR_POWERS(152587890625ULL),
    FOUR_POWERS(95367431640625ULL),
    FOUR_POWERS(59604644775390625ULL),
};

/* The value times 10^tens, rounded to the nearest or even number; false if that is out of reach. */
static bool scale(uint64_t bits, int tens, uint64_t *digits)
{
    int twos = (int)(bits >> 52) - 1075 + tens;

    *digits = 0;
    if (!bits)
        return true;
    if (abs(tens) > MOST_FIVES || abs(twos) > 126)
        return false;

    uint128 above = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    uint128 below = 1;

    if (tens < 0)
        below = fives[-tens];
    else
        above *= fives[tens];
    if ((twos < 0 ? below : above) >> (127 - abs(twos)))
        return false;
    if (twos < 0)
        below <<= -twos;
    else
        above <<= twos;

    uint128 whole = tens >= 0 && twos < 0 ? above >> -twos : above / below;
    uint128 twice_rest = 2 * (above - whole * below);

    whole += twice_rest + whole % 2 > below;
    *digits = (uint64_t)whole;
    return whole <= UINT64_MAX;
}

/* The first `count` digits, and the power of ten that the first of them has. */
static bool lead(uint64_t bits, int count, uint64_t *digits, int *exponent)
{
    /* The factor is log10(2) over 2^18. The guess is right, or one too low. */
    *exponent = bits ? ((int)(bits >> 52) - 1023) * 78913 >> 18 : 0;
    if (count < 1 || count > MOST_DIGITS || !scale(bits, count - 1 - *exponent, digits))
        return false;
    return *digits < fives[count] << count || scale(bits, count - 1 - ++*exponent, digits);
}

static char *put_fixed(char *out, uint64_t digits, int decimals)
{
    char padded[MOST_FIVES + DIGITS_OF_WORD];
    char *end = padded + sizeof padded;
    char *point = end - decimals;

    memset(padded, '0', sizeof padded);

    char *first = digits_of_word(end, digits, 10);

    first = first < point ? first : point - 1;
    out = mempcpy(out, first, (size_t)(point - first));
    *out = '.';
    return decimals ? mempcpy(out + 1, point, (size_t)decimals) : out;
}

static char *put_exponent(char *out, int exponent)
{
    *out++ = 'e';
    *out++ = exponent < 0 ? '-' : '+';
    *out++ = (char)('0' + abs(exponent) / 10);
    *out++ = (char)('0' + abs(exponent) % 10);
    return out;
}

static char *put_general(char *out, uint64_t digits, int count, int exponent)
{
    bool is_fixed = exponent >= -4 && exponent < count;
    int decimals = count - 1 - (is_fixed ? exponent : 0);

    for (; decimals && digits % 10 == 0; decimals--)
        digits /= 10;
    out = put_fixed(out, digits, decimals);
    return is_fixed ? out : put_exponent(out, exponent);
}

/* Returns the end, or NULL for what it leaves to the C library. */
static char *put_everyday(char *out, uint64_t bits, char letter, int precision)
{
    uint64_t digits;
    int exponent;

    if (letter == 'f' && precision <= MOST_FIVES && scale(bits, precision, &digits))
        return put_fixed(out, digits, precision);
    if (letter == 'e' && lead(bits, precision + 1, &digits, &exponent))
        return put_exponent(put_fixed(out, digits, precision), exponent);
    if (letter == 'g' && lead(bits, precision += !precision, &digits, &exponent))
        return put_general(out, digits, precision, exponent);
    return NULL;
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* With a point, whatever the program's locale. */
static size_t ask_library(char *out, uint64_t bits, char letter, int precision, bool is_alternative)
{
    const char format[] = {'%', is_alternative ? '#' : '-', '.', '*', letter, '\0'};
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t theirs = uselocale(plain);
    double value;

    memcpy(&value, &bits, sizeof value);

    int size = snprintf(out, DIGITS_OF_REAL, format, precision, value);

    uselocale(theirs);
    if (plain)
        freelocale(plain);
    return size > 0 ? (size_t)size : 0;
}

size_t digits_of_real(char *out, uint64_t bits, char letter, int precision, bool is_alternative)
{
    char *end =
        is_alternative ? NULL : put_everyday(out, bits, letter, precision < 0 ? 6 : precision);

    return end ? (size_t)(end - out) : ask_library(out, bits, letter, precision, is_alternative);
}
