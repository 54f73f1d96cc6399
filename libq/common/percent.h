/* A ring's fill, as the daemon and the library both work it out. */
#pragma once

#include <stdint.h>

/* From 0 to 100, rounded up, so 0 only if `part` or `whole` is. */
static inline uint32_t percent_of(uint64_t part, uint64_t whole)
{
    if (part >= whole)
        return whole ? 100 : 0;
    return (uint32_t)((part * 100 + whole - 1) / whole);
}
