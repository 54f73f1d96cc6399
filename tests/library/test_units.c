/* Sizes and durations as people type them. */
#include "checks.h"
#include "common/units.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static void sizes(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {
        {"4096", 4096},    {"64k", 65536},   {"64KB", 65536},   {"8M", 8 << 20},
        {"8MiB", 8 << 20}, {"1GB", 1 << 30}, {"1.5M", 3 << 19}, {"2t", 2ULL << 40},
    };
    static const char *const bad[] = {
        "", "k", "-1", "1.5", "8X", "8Mi", "8 M", "1e3", "18446744073709551616", "99999999999T",
    };
    uint64_t bytes;

    (void)state;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_true(units_parse_size(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(units_parse_size(bad[i], &bytes));
    assert_string_equal(units_size(1023).text, "1023");
    assert_string_equal(units_size(65536).text, "64k");
    assert_string_equal(units_size(3 << 19).text, "1.5M");
}

static void durations(void **state)
{
    static const struct {
        const char *text;
        int64_t nanoseconds;
    } good[] = {
        {"0", 0},           {"1.5", 1500000000},  {"250ms", 250000000},
        {"2s", 2000000000}, {"5m", 300000000000}, {".5h", 1800000000000},
    };
    static const char *const bad[] = {"", "s", "-1", "1,5", "2x", "nan", "9999999999h"};
    int64_t nanoseconds;

    (void)state;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_true(units_parse_duration(good[i].text, &nanoseconds));
        assert_int_equal(nanoseconds, good[i].nanoseconds);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(units_parse_duration(bad[i], &nanoseconds));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes), cmocka_unit_test(durations)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
