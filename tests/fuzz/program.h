/* An input that is read as a program, a byte at a time. Past its end there are zeros. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PICK(array, number) (array)[(number) % (sizeof(array) / sizeof *(array))]

static struct {
    const uint8_t *at;
    const uint8_t *end;
} program;

static inline void program_start(const uint8_t *data, size_t size)
{
    program.at = data;
    program.end = data + size;
}

static inline uint8_t next_byte(void)
{
    return program.at < program.end ? *program.at++ : 0;
}
