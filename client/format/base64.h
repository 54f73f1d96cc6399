/* Base64 as in RFC 4648, section 4. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns the end of what it wrote. */
char *base64_put(char *text, const void *data, size_t size);

/* Decodes in place and updates `*size`. The padding may be left out. */
bool base64_decode(char *text, size_t *size);
