/* A log's formatter agrees with snprintf(3), except where a format cannot be trusted. */
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "log/text.h"
#include "support/dice.h"
#include "support/unit.h"

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

#define CASES 25000

#define INTEGER(value) ((struct log_value){EMBERQ_LOG_INTEGER, (uint64_t)(value), NULL})
#define TEXT(value) ((struct log_value){EMBERQ_LOG_TEXT, strlen(value), value})

static struct log_value real(double value)
{
    struct log_value made = {.kind = EMBERQ_LOG_REAL};

    memcpy(&made.bits, &value, sizeof value);
    return made;
}

static const char *formatted(const char *format, const struct log_value *values, size_t count)
{
    static struct log_text text;

    text.size = 0;
    log_text_format(&text, format, values, count);
    log_text_end(&text);
    return text.data;
}

/* Values */

static uint64_t any_bits(void)
{
    uint64_t bits = 0;

    for (int i = 0; i < 4; i++)
        bits = bits << 16 | below(1 << 16);
    return bits;
}

static uint64_t any_integer(void)
{
    uint64_t size = below(2) ? any_bits() >> below(64) : (1ULL << below(64)) - below(2);

    return below(3) ? size : -size;
}

static double from_bits(uint64_t bits)
{
    double value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

static double times_ten_to(double digits, int exponent)
{
    char text[64];

    snprintf(text, sizeof text, "%.1fe%d", digits, exponent);
    return strtod(text, NULL);
}

static double any_magnitude(void)
{
    static const double specials[] = {0, INFINITY, NAN, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, 1};

    switch (below(8)) {
    case 0:
        return from_bits(any_bits());
    case 1:
        return ANY_OF(specials);
    case 2: /* exactly half way, at some precision */
        return ldexp((double)below(100000), -(int)below(12));
    case 3: /* nearly so */
        return times_ten_to((double)below(1000) + 0.5, (int)below(40) - 20);
    case 4:
        return times_ten_to(1, (int)below(110) - 55);
    case 5: /* rounding carries into a new digit */
        return times_ten_to(times_ten_to(1, (int)below(16)) - 0.5, (int)below(40) - 30);
    case 6:
        return ldexp(1, (int)below(400) - 200);
    default: /* well past where 128 bits stop being enough */
        return ldexp((double)any_bits(), (int)below(400) - 264);
    }
}

static double any_real(void)
{
    double value = any_magnitude();

    if (!below(3))
        value = nextafter(value, below(2) ? 0 : INFINITY);
    return below(4) ? value : -value;
}

/* Conversions */

static struct {
    char format[64];
    struct log_value values[3];
    size_t stars;
    char expected[1024];
} trial;

#define ADD(...) sprintf(strchr(trial.format, '\0'), __VA_ARGS__)
#define STAR(index) (int)trial.values[index].bits
#define PRINT(...) snprintf(trial.expected, sizeof trial.expected, trial.format, __VA_ARGS__)
#define ASK_LIBRARY(value)                                                                         \
    (trial.stars == 2 ? PRINT(STAR(0), STAR(1), value)                                             \
     : trial.stars    ? PRINT(STAR(0), value)                                                      \
                      : PRINT(value))

static void add_number(int least)
{
    int number = (int)below(below(4) ? 20 : 45);

    if (below(4)) {
        ADD("%.0d", number + least);
    } else {
        ADD("*");
        trial.values[trial.stars++] = INTEGER(below(4) ? number : -number);
    }
}

static void begin_trial(const char *flags, bool may_have_precision)
{
    trial.stars = 0;
    strcpy(trial.format, "<%%%");
    for (size_t left = below(2) ? below(5) : 0; left; left--)
        ADD("%c", flags[below(strlen(flags))]);
    if (below(2))
        add_number(1);
    if (may_have_precision && below(4)) {
        ADD(below(8) ? "." : ".0");
        if (strchr(trial.format, '\0')[-1] == '.')
            add_number(0);
    }
}

static void end_trial(struct log_value value)
{
    trial.values[trial.stars] = value;

    const char *actual = formatted(trial.format, trial.values, trial.stars + 1);

    if (strcmp(actual, trial.expected) != 0)
        fail_msg("seed %u: %s of %#lx, with stars of %d and %d, is %s and not %s", seed,
                 trial.format, value.bits, STAR(0), STAR(1), actual, trial.expected);
}

static void try_integer(void)
{
    static const char *const lengths[] = {"hh", "h", "", "", "l", "ll", "j", "z", "t"};
    const char *length = ANY_OF(lengths);
    uint64_t value = any_integer();

    begin_trial("-+ #0'", true);
    ADD("%s%c>", length, "diouxX"[below(6)]);
    if (*length && *length != 'h')
        ASK_LIBRARY(value);
    else
        ASK_LIBRARY((int)value);
    end_trial(INTEGER(value));
}

static void try_real(void)
{
    char letter = "aAeEfFgGefg"[below(11)];
    bool is_long = !below(10) && (letter | 0x20) != 'a';
    double value = any_real();

    begin_trial("-+ #0'", true);
    ADD("%s%c>", is_long ? "L" : below(10) ? "" : "l", letter);
    if (is_long)
        ASK_LIBRARY((long double)value);
    else
        ASK_LIBRARY(value);
    end_trial(real(value));
}

static void try_string(void)
{
    const char *value = &"100% of a text, caf\xc3\xa9\n"[below(23)];

    begin_trial("-", true);
    ADD("s>");
    ASK_LIBRARY(value);
    end_trial(TEXT(value));
}

static void try_character(void)
{
    int value = 1 + (int)below(255);

    begin_trial("-", false);
    ADD("c>");
    ASK_LIBRARY(value);
    end_trial(INTEGER(value));
}

/* Each C library has its own form, and this one is glibc's. */
static void try_pointer(void)
{
#ifdef __GLIBC__
    uint64_t value = any_integer();

    begin_trial("-", false);
    ADD("p>");
    ASK_LIBRARY((void *)value);
    end_trial(INTEGER(value));
#endif
}

static void run_seed(void)
{
    static void (*const trials[])(void) = {try_real,      try_real,    try_real,    try_real,
                                           try_real,      try_integer, try_integer, try_string,
                                           try_character, try_pointer};

    for (int i = 0; i < CASES; i++)
        ANY_OF(trials)();
}

static void it_agrees_with_the_c_library(void **state)
{
    (void)state;
    for_each_seed(12, run_seed);
}

/* Where it differs */

#define FORMATTED(format, ...)                                                                     \
    formatted(format, (struct log_value[]){__VA_ARGS__},                                           \
              sizeof((struct log_value[]){__VA_ARGS__}) / sizeof(struct log_value))

static void what_it_cannot_do_stays_as_it_is(void **state)
{
    (void)state;
    assert_string_equal(FORMATTED("%n %hhn %d", INTEGER(8), INTEGER(8), INTEGER(3)), "%n %hhn 3");
    assert_string_equal(FORMATTED("%m %y %d", INTEGER(1), INTEGER(2)), "%m %y 2");
    assert_string_equal(FORMATTED("%1$d", INTEGER(1)), "%1$d");
    assert_string_equal(FORMATTED("%d %s %-5.2f", INTEGER(1)), "1 %s %-5.2f");
    assert_string_equal(FORMATTED("%*.*d", INTEGER(1), INTEGER(2)), "%*.*d");
    assert_string_equal(FORMATTED("50%", INTEGER(1)), "50%");
    assert_string_equal(FORMATTED("%-0.3l", INTEGER(1)), "%-0.3l");
}

static void a_value_of_another_kind_is_shown_as_what_it_is(void **state)
{
    (void)state;
    assert_string_equal(FORMATTED("%s %.2s %p", INTEGER(0xbad), INTEGER(0), INTEGER(0)),
                        "0xbad (null) (nil)");
    assert_string_equal(FORMATTED("%.3f %g", INTEGER(-5), TEXT("text")), "-5 text");
    assert_string_equal(FORMATTED("%d %s %c", real(1.5), real(2e9), TEXT("ab")), "1.5 2e+09 ab");
    assert_string_equal(FORMATTED("%*d", real(9), INTEGER(1)), "1");
}

static void assert_is_cut(const char *text, char filling)
{
    assert_int_equal(text[LOG_TEXT_MAX - 4], filling);
    assert_string_equal(text + LOG_TEXT_MAX - 3, "...");
}

static void a_text_has_a_limit(void **state)
{
    (void)state;
    assert_string_equal(FORMATTED("%4096d", INTEGER(1)) + LOG_TEXT_MAX - 4, "   1");
    assert_is_cut(FORMATTED("%4096d.", INTEGER(1)), ' ');
    assert_is_cut(FORMATTED("<%099999999999999999999d", INTEGER(1)), '0');
    assert_is_cut(FORMATTED("<%*d", INTEGER(INT32_MIN), INTEGER(1)), ' ');
    assert_is_cut(FORMATTED("<%.*x", INTEGER(INT32_MAX), INTEGER(1)), '0');
    assert_is_cut(FORMATTED("%.*f%s", INTEGER(INT32_MAX), real(-DBL_MAX), TEXT("more")), '0');
    assert_is_cut(FORMATTED("%#.9999A", real(1)), '0');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_the_c_library),
        cmocka_unit_test(what_it_cannot_do_stays_as_it_is),
        cmocka_unit_test(a_value_of_another_kind_is_shown_as_what_it_is),
        cmocka_unit_test(a_text_has_a_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
