/*
 * printf for arguments that came as bits. The format is not trusted: it chooses how each value
 * looks, but the value's own kind says what it is, and the text has a limit.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <emberq/detail/log_layout.h>

#define LOG_TEXT_MAX 4096

struct log_value {
    enum emberq_log_kind kind;
    uint64_t bits;    /* of text, its length */
    const char *text; /* with no NUL at its end */
};

/* One byte over the limit shows that there was more. */
struct log_text {
    size_t size;
    char data[LOG_TEXT_MAX + 2];
};

void log_text_add(struct log_text *text, const char *data, size_t size);

/* A conversion that printf does not have, that writes, or whose argument is missing stays as it is.
 */
void log_text_format(struct log_text *text, const char *format, const struct log_value *values,
                     size_t count);

/* Ends a text that was cut with "...", and any with a NUL. */
void log_text_end(struct log_text *text);
