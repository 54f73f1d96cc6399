/* A buffer that is taken as rows of one size, each a message. */
#pragma once

#include "native.h"

struct records {
    Py_buffer buffer;
    char *next;
    size_t size;
    size_t count; /* from `next` on */
};

/* `size` may be None, for an array's rows. After a success, release the buffer. */
bool records_of(struct records *records, PyObject *object, PyObject *size, int flags);
