/*
 * Prints numbers. Floats use Raffaello Giulietti's Schubfach method: scale the value and the two
 * ends of its rounding interval by one power of ten, chosen so that the interval holds at least one
 * integer and at most one multiple of ten. That multiple is then the shortest decimal, or else the
 * integer nearest the value is. printf() would need up to 17 tries, at about 100 ns each.
 */
#include "format/number.h"

#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 uint128;

#define LEAST_POWER (-292)
#define GREATEST_POWER 324
#define LIMBS 16 /* 5^324 takes 753 bits, and 128 more must remain after dividing by 5^292 */

static const char digit_pairs[] = "00010203040506070809101112131415161718192021222324"
                                  "25262728293031323334353637383940414243444546474849"
                                  "50515253545556575859606162636465666768697071727374"
                                  "75767778798081828384858687888990919293949596979899";

/* Writes backwards from `end`, and returns the first digit. */
static char *put_digits_before(char *end, uint64_t value)
{
    for (; value >= 100; value /= 100)
        memcpy(end -= 2, digit_pairs + 2 * (value % 100), 2);
    memcpy(end - 2, digit_pairs + 2 * value, 2);
    return end - 1 - (value >= 10);
}

char *number_put_unsigned(char *out, uint64_t value)
{
    char digits[40];
    const char *first = put_digits_before(digits + 20, value);

    memcpy(out, first, 20); /* a fixed size needs no call */
    return out + (digits + 20 - first);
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

    uint64_t units = value / 4;
    uint64_t tens = units / 10;
    bool down = low <= 40 * tens;
    bool up = 40 * tens + 40 <= high;

    if (tens && down != up)
        return (struct decimal){tens + up, power + 1};
    down = low <= 4 * units;
    up = 4 * units + 4 <= high;
    if (down == up)
        up = value % 4 + (units & 1) > 2;
    return (struct decimal){units + up, power};
}

static char *put_scientific(char *out, const char *digits, int count, int exponent)
{
    out[0] = digits[0];
    out[1] = '.';
    memcpy(out + 2, digits + 1, 16);
    out += count + (count > 1);
    *out++ = 'e';
    *out++ = exponent < 0 ? '-' : '+';
    if (abs(exponent) < 10)
        *out++ = '0';
    return number_put_unsigned(out, (uint64_t)abs(exponent));
}

/* Copies more than it needs, in fixed sizes, from digits that are followed by zeros. */
static char *put_decimal(char *out, struct decimal decimal)
{
    char text[64];

    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    memset(text, '0', sizeof text);

    const char *digits = put_digits_before(text + 24, decimal.digits);
    int count = (int)(text + 24 - digits);
    int point = count + decimal.exponent;

    if (point < -3 || point > 16)
        return put_scientific(out, digits, count, point - 1);
    if (point < 1) {
        digits -= 1 - point;
        count += 1 - point;
        point = 1;
    }
    memcpy(out, digits, 16);
    out[point] = '.';
    memcpy(out + point + 1, digits + point, 24);
    return out + 1 + (count > point ? count : point + 1);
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
