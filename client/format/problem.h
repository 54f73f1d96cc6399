/* What is wrong with some input, as one line. Parsers fill it in; commands print it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct problem {
    char text[400];
};

__attribute__((format(printf, 2, 3))) void problem_set(struct problem *problem, const char *format,
                                                       ...);

/* Puts the place in front of the text: "line 3: ...". */
__attribute__((format(printf, 2, 3))) void problem_locate(struct problem *problem,
                                                          const char *format, ...);

/* For `return FAIL(...)`. A macro, so that compilers and analysers see the `false`. */
#define FAIL(problem, ...) (problem_set(problem, __VA_ARGS__), false)

/* The precision for quoting `size` bytes of input with "%.*s". */
static inline int problem_excerpt(size_t size)
{
    return size < 40 ? (int)size : 40;
}
