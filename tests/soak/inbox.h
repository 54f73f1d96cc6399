/* A look into a handle, for what no call of the library shows. */
#pragma once

#include <emberq/emberq.h>

/* Where its last reply, of that size, lies in its inbox. */
char *inbox_of(const emberq *queue, size_t size);
