/* Sizes, durations and counts as people type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "4096", "64k", "8M", "8MiB", "1.5GB": all powers of 1024. */
bool units_parse_size(const char *text, uint64_t *bytes);

/* "0", "1.5", "250ms", "2s", "5m", "1h": a bare number is seconds. */
bool units_parse_duration(const char *text, int64_t *nanoseconds);

/* Decimal digits and nothing else. */
bool units_parse_count(const char *text, uint64_t *count);

struct units_text {
    char text[24];
};

/* "512", "64k", "1.5M", in the form that units_parse_size() reads. */
struct units_text units_size(uint64_t bytes);
