/*
 * Prints numbers. Floats use Raffaello Giulietti's Schubfach method: scale the value and the two
 * ends of its rounding interval by one power of ten, chosen so that the interval holds at least one
 * integer and at most one multiple of ten. That multiple is then the shortest decimal, or else the
 * integer nearest the value is. printf() would need up to 17 tries, at about 100 ns each.
 */
#include "format/number.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 uint128;

#define LEAST_POWER (-292)
#define GREATEST_POWER 324
#define LIMBS 16 /* 5^324 takes 753 bits, and 128 more must remain after dividing by 5^292 */

#define EIGHT_DIGITS 100000000

/* Splits a value below 10^8 into halves, pairs and digits, all side by side in one word. */
static inline uint64_t spread_digits(uint64_t value)
{
    uint64_t halves = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = halves * 10486 >> 20 & 0x7f0000007f;
    uint64_t pairs = hundreds | (halves - 100 * hundreds) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0xf000f000f000f;

    return tens | (pairs - 10 * tens) << 8;
}

/* Stores eight bytes, of which the first `count` are the value's last digits. */
static inline char *put_group(char *out, uint64_t value, int count)
{
    uint64_t text = htole64((spread_digits(value) | 0x3030303030303030) >> 8 * (8 - count));

    memcpy(out, &text, sizeof text);
    return out + count;
}

static inline char *put_digits(char *out, uint64_t value, int count)
{
    if (count <= 8)
        return put_group(out, value, count);
    if (count == 9) /* as many floats have */
        *out++ = (char)('0' + value / EIGHT_DIGITS);
    else if (count <= 16)
        out = put_group(out, value / EIGHT_DIGITS, count - 8);
    else
        out = put_group(put_group(out, value / EIGHT_DIGITS / EIGHT_DIGITS, count - 16),
                        value / EIGHT_DIGITS % EIGHT_DIGITS, 8);
    return put_group(out, value % EIGHT_DIGITS, 8);
}

static int count_digits(uint64_t value)
{
    /* 10^n is 5^n << n. The first is 0, so that 0 has one digit. */
    static const uint64_t fives[] = {0,
                                     5,
                                     25,
                                     125,
                                     625,
                                     3125,
                                     15625,
                                     78125,
                                     390625,
                                     1953125,
                                     9765625,
                                     48828125,
                                     244140625,
                                     1220703125,
                                     6103515625,
                                     30517578125,
                                     152587890625,
                                     762939453125,
                                     3814697265625,
                                     19073486328125};
    int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* log10(2) over 2^12 */

    return guess + (value >= fives[guess] << guess);
}

char *number_put_unsigned(char *out, uint64_t value)
{
    return put_digits(out, value, count_digits(value));
}

char *number_put_signed(char *out, int64_t value)
{
    *out = '-';
    return value < 0 ? number_put_unsigned(out + 1, -(uint64_t)value)
                     : number_put_unsigned(out, (uint64_t)value);
}

static void multiply_by_five(uint64_t *limbs)
{
    uint128 carry = 0;

    for (int i = 0; i < LIMBS; i++, carry >>= 64) {
        carry += (uint128)limbs[i] * 5;
        limbs[i] = (uint64_t)carry;
    }
}

static void divide_by_five(uint64_t *limbs)
{
    uint128 rest = 0;

    for (int i = LIMBS; i--; rest %= 5) {
        rest = rest << 64 | limbs[i];
        limbs[i] = (uint64_t)(rest / 5);
    }
}

/* The leading 128 bits of 10^power, rounded up. They are those of 5^power. */
static uint128 compute_power(int power)
{
    uint64_t limbs[LIMBS] = {0};
    int top = LIMBS - 1;

    limbs[power < 0 ? top : 2] = 1;
    for (int i = 0; i < abs(power); i++)
        (power < 0 ? divide_by_five : multiply_by_five)(limbs);
    while (!limbs[top])
        top--;

    int shift = __builtin_clzll(limbs[top]);
    uint128 leading = ((uint128)limbs[top] << 64 | limbs[top - 1]) << shift |
                      (uint128)limbs[top - 2] << shift >> 64;
    bool exact = power >= 0 && power <= 55;

    return leading + !exact;
}

/* Filled on demand: real data needs few of them, and start-up none. */
static uint128 power_of_ten(int power)
{
    static uint128 known[GREATEST_POWER - LEAST_POWER + 1];
    uint128 *entry = &known[power - LEAST_POWER];

    if (!*entry)
        *entry = compute_power(power);
    return *entry;
}

/* factor * value / 2^128, made odd if inexact, so that comparisons with even numbers stay true. */
static uint64_t scale(uint128 factor, uint64_t value)
{
    uint128 product = (factor >> 64) * value + ((uint128)(uint64_t)factor * value >> 64);

    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

struct decimal {
    uint64_t digits;
    int exponent;
};

/* For significand * 2^exponent. Below a power of two, floats are `crowded`: twice as close. */
static struct decimal shortest_decimal(uint64_t significand, int exponent, bool crowded)
{
    /* The constants are log10(2) and log10(4/3) over 2^22, and log2(10) over 2^19. */
    int power = (exponent * 1262611 - (crowded ? 524031 : 0)) >> 22;
    int shift = exponent + (-power * 1741647 >> 19) + 1;
    uint128 factor = power_of_ten(-power);

    /* In quarters. Ties round to even, so an odd significand's interval lacks its ends. */
    uint64_t odd = significand & 1;
    uint64_t low = scale(factor, (4 * significand - 2 + crowded) << shift) + odd;
    uint64_t value = scale(factor, 4 * significand << shift);
    uint64_t high = scale(factor, (4 * significand + 2) << shift) - odd;

    /* Without branches, since which way each test goes is as good as random. */
    uint64_t units = value / 4;
    uint64_t tens = units / 10;
    uint64_t ten_above = 40 * tens + 40 <= high;
    uint64_t use_tens = (tens != 0) & ((low <= 40 * tens) ^ ten_above);
    uint64_t nearer_above = value % 4 + (units & 1) > 2;
    uint64_t unit_above = (4 * units + 4 <= high) & ((low > 4 * units) | nearer_above);

    return (struct decimal){((tens + ten_above) & -use_tens) |
                                ((units + unit_above) & (use_tens - 1)),
                            power + (int)use_tens};
}

/* `point` of the digits, and fewer than all, come before the point. */
static char *put_split(char *out, uint64_t digits, int count, int point)
{
    char carried = '.';

    put_digits(out + 1, digits, count);
    for (char *at = out + point; at >= out; at--) {
        char displaced = *at;

        *at = carried;
        carried = displaced;
    }
    return out + count + 1;
}

static char *put_exponent(char *out, int exponent)
{
    *out++ = 'e';
    *out++ = exponent < 0 ? '-' : '+';
    return put_group(out, (uint64_t)abs(exponent), abs(exponent) < 100 ? 2 : 3);
}

static char *put_decimal(char *out, struct decimal decimal)
{
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;

    int count = count_digits(decimal.digits);
    int point = count + decimal.exponent;

    if (point < -3 || point > 16)
        return put_exponent(put_split(out, decimal.digits, count, 1) - (count == 1), point - 1);
    if (point < 1)
        return put_digits((char *)mempcpy(out, "0.000", 5) - 3 - point, decimal.digits, count);
    if (point < count)
        return put_split(out, decimal.digits, count, point);
    memset(put_digits(out, decimal.digits, count), '0', 16);
    return mempcpy(out + point, ".0", 2);
}

char *number_put_float(char *out, uint64_t bits, struct float_format format)
{
    uint64_t hidden_bit = 1ULL << format.fraction_bits;
    uint64_t fraction = bits & (hidden_bit - 1);
    int biased = (int)((bits & number_infinity(format)) >> format.fraction_bits);
    int least = 2 - (1 << (format.exponent_bits - 1)) - format.fraction_bits;

    if (!number_is_finite(bits, format) && fraction)
        return mempcpy(out, "NaN", 3);
    *out = '-';
    out += (bits & number_sign_bit(format)) != 0;
    if (!number_is_finite(bits, format))
        return mempcpy(out, "Infinity", 8);
    if (!biased && !fraction)
        return mempcpy(out, "0.0", 3);
    return put_decimal(out, shortest_decimal(biased ? hidden_bit | fraction : fraction,
                                             biased ? least + biased - 1 : least,
                                             !fraction && biased > 1));
}
