/* The digits of printf's numbers, in lower case, with no sign and no padding. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <emberq/detail/log_format.h>

#define DIGITS_OF_WORD 22
#define DIGITS_OF_REAL (EMBERQ_LOG_WIDEST + 320)

/* Writes backwards from `end`, and returns the start. 0 has no digits. */
static inline char *digits_of_word(char *end, uint64_t value, unsigned base)
{
    for (; value >= 10 && base == 10; value /= 100) {
        uint32_t pair = (uint32_t)(value % 100);

        *--end = (char)('0' + pair % 10);
        *--end = (char)('0' + pair / 10);
    }
    for (; value; value >>= base == 8 ? 3 : 4)
        *--end = "0123456789abcdef"[value & (base == 8 ? 7 : 15)];
    return end;
}

/* For a double's bits without its sign, and 'a', 'e', 'f' or 'g'. A negative precision is none. */
size_t digits_of_real(char *out, uint64_t bits, char letter, int precision, bool is_alternative);
