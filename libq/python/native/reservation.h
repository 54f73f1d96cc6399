/*
 * Room in the ring, for Python to write in place.
 *
 * Consumers wait behind it, so it has to end on time, whatever views are left; and the array of
 * `with ... as array` always is. So Python gets a window: a second mapping of the same pages, which
 * is replaced with blank ones as the reservation ends.
 */
#pragma once

#include "handle.h"
#include "pages.h"

struct reservation {
    PyObject ob_base;
    struct handle *handle; /* NULL once it has ended */
    struct pages window;
    char *data; /* in the window */
    size_t size;
};

/* Takes over a claim and the handle's reservation, and ends both if it fails. */
PyObject *reservation_new(struct handle *handle, void *data, size_t size);

void reservation_abort(struct reservation *reservation);
