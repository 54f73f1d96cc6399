/* The whole pages around some bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

struct pages {
    char *start;
    size_t length; /* never 0 */
};

static inline struct pages pages_around(const void *data, size_t size)
{
    uintptr_t mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
    uintptr_t start = (uintptr_t)data & ~mask;
    uintptr_t last = (uintptr_t)data + (size ? size - 1 : 0);

    return (struct pages){(char *)start, (last | mask) + 1 - start};
}
