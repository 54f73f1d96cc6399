/* Structs that begin with their own size, so that programs and the library can differ in age. */
#pragma once

#include <stddef.h>

#include <emberq/emberq.h>

/*
 * Copies `given`, which may be NULL, and zeroes what it lacks. Fields that this library does not
 * know must be zero.
 */
int sized_copy(void *copy, size_t size, const void *given, const char *what);

#define LOG_TAKES_NO_CALLS "a log takes no calls; leave EMBERQ_KIND_CALLS out"

int options_copy(emberq_options *copy, const emberq_options *given);
