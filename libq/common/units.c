#include "common/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BILLION 1000000000ULL

struct decimal {
    uint64_t whole;
    uint64_t billionths;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Returns what follows the number, or NULL. Unlike strtod(), it ignores the locale. */
static const char *read_decimal(const char *text, struct decimal *number)
{
    bool digits = false;

    *number = (struct decimal){0};
    for (; is_digit(*text); text++, digits = true)
        if (__builtin_mul_overflow(number->whole, 10, &number->whole) ||
            __builtin_add_overflow(number->whole, *text - '0', &number->whole))
            return NULL;
    if (*text == '.') {
        uint64_t weight = BILLION / 10;

        for (text++; is_digit(*text); text++, weight /= 10, digits = true)
            number->billionths += (uint64_t)(*text - '0') * weight;
    }
    return digits ? text : NULL;
}

static bool scale(struct decimal number, uint64_t unit, uint64_t *result)
{
    uint64_t part =
        unit / BILLION * number.billionths + unit % BILLION * number.billionths / BILLION;

    return !__builtin_mul_overflow(number.whole, unit, result) &&
           !__builtin_add_overflow(*result, part, result);
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kKmMgGtT";
    struct decimal number;
    const char *unit = read_decimal(text, &number);

    if (!unit)
        return false;
    if (!*unit || !strcasecmp(unit, "b"))
        return !number.billionths && scale(number, 1, bytes);

    const char *prefix = strchr(prefixes, *unit++);

    if (!prefix || (*unit && strcasecmp(unit, "b") != 0 && strcasecmp(unit, "ib") != 0))
        return false;
    return scale(number, 1024ULL << (prefix - prefixes) / 2 * 10, bytes);
}

bool units_parse_duration(const char *text, int64_t *nanoseconds)
{
    static const struct {
        const char *name;
        uint64_t nanoseconds;
    } units[] = {
        {"", BILLION},  {"ns", 1},           {"us", 1000},          {"ms", 1000000},
        {"s", BILLION}, {"m", 60 * BILLION}, {"min", 60 * BILLION}, {"h", 3600 * BILLION},
    };
    struct decimal number;
    const char *unit = read_decimal(text, &number);
    uint64_t result;

    for (size_t i = 0; unit && i < sizeof units / sizeof *units; i++) {
        if (strcmp(unit, units[i].name) != 0)
            continue;
        if (!scale(number, units[i].nanoseconds, &result) || result > INT64_MAX)
            return false;
        *nanoseconds = (int64_t)result;
        return true;
    }
    return false;
}

bool units_parse_count(const char *text, uint64_t *count)
{
    struct decimal number;
    const char *rest = read_decimal(text, &number);

    *count = number.whole;
    return rest && !*rest && !strchr(text, '.');
}

struct units_text units_size(uint64_t bytes)
{
    struct units_text out;
    int power = 0;

    while (power < 4 && bytes >> (10 * (power + 1)))
        power++;

    uint64_t unit = 1ULL << 10 * power;
    uint64_t tenths = bytes % unit * 10 / unit;
    const char *suffix = (const char *[]){"", "k", "M", "G", "T"}[power];

    if (bytes % unit)
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%c%s", bytes / unit, (char)('0' + tenths),
                 suffix);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", bytes / unit, suffix);
    return out;
}
