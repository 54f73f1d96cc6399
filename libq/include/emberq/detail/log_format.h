/* printf's conversions. A writer reads them only to learn which pointers it may follow. */
#ifndef EMBERQ_DETAIL_LOG_FORMAT_H
#define EMBERQ_DETAIL_LOG_FORMAT_H

#include <emberq/detail/platform.h>

#define EMBERQ_LOG_UNSET (-1)
#define EMBERQ_LOG_STARRED (-2) /* it comes from an argument */
#define EMBERQ_LOG_WIDEST 4096  /* a larger width or precision counts as this */

/* Each of the flags is a bit. */
#define EMBERQ_LOG_FLAG(letter) (1U << ((letter) - ' '))
#define EMBERQ_LOG_FLAGS                                                                           \
    (EMBERQ_LOG_FLAG(' ') | EMBERQ_LOG_FLAG('#') | EMBERQ_LOG_FLAG('\'') | EMBERQ_LOG_FLAG('+') |  \
     EMBERQ_LOG_FLAG('-') | EMBERQ_LOG_FLAG('0'))

#define EMBERQ_LOG_LENGTH(letter) (1UL << ((letter) - 'A'))
#define EMBERQ_LOG_LENGTHS                                                                         \
    (EMBERQ_LOG_LENGTH('L') | EMBERQ_LOG_LENGTH('h') | EMBERQ_LOG_LENGTH('j') |                    \
     EMBERQ_LOG_LENGTH('l') | EMBERQ_LOG_LENGTH('t') | EMBERQ_LOG_LENGTH('z'))

struct emberq_log_conversion {
    emberq_u32 flags;
    int width;
    int precision;
    int bits;    /* of an integer */
    char letter; /* 0 if the format ends first */
};

/* Whether `letter` is in a set whose bits count from `first`. */
EMBERQ_INLINE int emberq_log_is_among(emberq_u32 letter, emberq_u32 first, emberq_u64 set)
{
    return (letter - first < 64) & (int)(set >> (letter - first) % 64);
}

/* Reads what follows a '%', and returns its end. It is one flat loop, to be small on a device. */
EMBERQ_INLINE const char *emberq_log_read_conversion(const char *at,
                                                     struct emberq_log_conversion *conversion)
{
    struct emberq_log_conversion read = {0, EMBERQ_LOG_UNSET, EMBERQ_LOG_UNSET, 32, 0};
    int number = 0;

    EMBERQ_NO_UNROLL
    for (;; at++) {
        emberq_u32 letter = (unsigned char)*at;

        if (letter - '0' < 10 && (letter != '0' || number || read.width != EMBERQ_LOG_UNSET)) {
            number = (number < 0 ? 0 : number * 10) + (int)letter - '0';
            number = number < EMBERQ_LOG_WIDEST ? number : EMBERQ_LOG_WIDEST;
        } else if (letter == '*') {
            number = EMBERQ_LOG_STARRED;
        } else if (letter == '.') {
            read.width = number;
            number = 0;
        } else if (emberq_log_is_among(letter, ' ', EMBERQ_LOG_FLAGS)) {
            read.flags |= EMBERQ_LOG_FLAG(letter);
        } else if (emberq_log_is_among(letter, 'A', EMBERQ_LOG_LENGTHS)) {
            read.bits = letter != 'h' ? 64 : read.bits == 32 ? 16 : 8;
        } else {
            break;
        }
    }
    read.precision = read.width == EMBERQ_LOG_UNSET ? EMBERQ_LOG_UNSET : number;
    read.width = read.width == EMBERQ_LOG_UNSET ? number : read.width;
    read.letter = *at;
    *conversion = read;
    return at + (*at != 0);
}

/* How many arguments it takes: those for its stars, and then its own. */
EMBERQ_INLINE int emberq_log_values_for(const struct emberq_log_conversion *conversion)
{
    return (conversion->width == EMBERQ_LOG_STARRED) +
           (conversion->precision == EMBERQ_LOG_STARRED) +
           (conversion->letter != '%' && conversion->letter != 'm');
}

#endif
