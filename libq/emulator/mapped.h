/* The host memory that is mapped for kernels, which on a GPU would lie across the bus. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool mapped_contains(uintptr_t address);
